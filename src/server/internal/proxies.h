/* Reverse proxies that the server is told to believe about who their caller is. */
#pragma once

#include "base/error.h"
#include "base/str.h"

#include <netinet/in.h>

typedef struct {
    struct in6_addr address; // IPv4 is mapped into IPv6
    int prefix_bits;
} tarn_network;
typedef LIST(tarn_network) tarn_networks;

/* "10.0.0.7", "10.0.0.0/8" or "fd00::/8". */
tarn_error *tarn_network_parse(const char *text, tarn_network *out);
/* The last address of X-Forwarded-For and then `peer` that is not a proxy's. Anything before it is the caller's own
 * claim. `forwarded_for` holds all of the header's lines, joined by commas. */
const char *tarn_caller_address(tarn_arena *arena, tarn_networks proxies, const char *peer, const char *forwarded_for);
