#include "server/internal/proxies.h"

#include <arpa/inet.h>
#include <string.h>

enum { IPV6_BITS = 128, IPV4_BITS = 32 };

static bool parse_address(tarn_arena *arena, const char *text, struct in6_addr *out) {
    return inet_pton(AF_INET6, strchr(text, ':') ? text : tarn_text_format(arena, "::ffff:%s", text), out) == 1;
}

tarn_error *tarn_network_parse(const char *text, tarn_network *out) {
    SCOPED(tarn_arena) scratch = {0};
    const char *slash = strchrnul(text, '/');
    const char *address = tarn_text_format(&scratch, "%.*s", (int)(slash - text), text);
    int64_t all_bits = strchr(address, ':') ? IPV6_BITS : IPV4_BITS;
    int64_t bits = all_bits;
    if (!parse_address(&scratch, address, &out->address) ||
        (*slash && !tarn_str_to_i64(tarn_str_of(slash + 1), &bits)) || bits < 0 || bits > all_bits)
        return tarn_error_hint(
            tarn_fail(TARN_INVALID, "cannot trust the proxy \"%s\": it is no address or network", text),
            "Give one such as 10.0.0.7, 10.0.0.0/8 or fd00::/8.");
    out->prefix_bits = (int)(IPV6_BITS - all_bits + bits);
    return NULL;
}

static bool contains(const tarn_network *network, const struct in6_addr *address) {
    for (int bit = 0; bit < network->prefix_bits; bit++)
        if ((network->address.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) & (0x80 >> bit % 8)) return false;
    return true;
}

static bool is_proxy(tarn_networks proxies, const struct in6_addr *address) {
    EACH(proxy, proxies)
        if (contains(proxy, address)) return true;
    return false;
}

/* Some proxies add the port: "192.0.2.1:4711" or "[2001:db8::1]:4711". */
static bool parse_hop(tarn_arena *arena, const char *hop, struct in6_addr *out) {
    hop += strspn(hop, " \t[");
    bool is_ipv6 = strchr(hop, ':') != strrchr(hop, ':');
    return parse_address(arena, tarn_text_format(arena, "%.*s", (int)strcspn(hop, is_ipv6 ? " \t]" : " \t:"), hop),
                         out);
}

static const char *address_text(tarn_arena *arena, const struct in6_addr *address) {
    char text[INET6_ADDRSTRLEN] = "";
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &address->s6_addr[is_ipv4 ? (IPV6_BITS - IPV4_BITS) / 8 : 0], text,
              sizeof text);
    return tarn_text_copy(arena, text);
}

const char *tarn_caller_address(tarn_arena *arena, tarn_networks proxies, const char *peer, const char *forwarded_for) {
    struct in6_addr caller, earlier;
    if (!parse_address(arena, peer, &caller)) return peer;
    tarn_strings hops = tarn_text_split(arena, forwarded_for, ',');
    while (hops.count && is_proxy(proxies, &caller) && parse_hop(arena, hops.items[--hops.count], &earlier))
        caller = earlier;
    return address_text(arena, &caller);
}
