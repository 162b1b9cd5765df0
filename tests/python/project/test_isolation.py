import http.server
import subprocess
import sys
import threading


def test_a_child_process_downloads_no_duckdb_extension():
    requests = []

    class Repository(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Repository) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        code = f"import duckdb; duckdb.sql(\"INSTALL httpfs FROM 'http://127.0.0.1:{server.server_port}'\")"
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
        server.shutdown()
    assert ".duckdb" in done.stderr
    assert requests == []
