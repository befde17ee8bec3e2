"""Tokens, origins, a bind beyond loopback, and tile servers."""

import io
import json
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from matplotlib.image import imsave
from playwright.sync_api import expect

import support
from dashboard.pages import ask

TOKEN = "plus+slash/and=more+0123"
LABEL = {"track": 1, "name": "taxis", "note": ""}
# It runs in a network namespace of its own, whose only addresses are its own.
BEYOND_LOOPBACK = """
import json, re, subprocess, sys, urllib.error, urllib.request
for command in ("link set lo up", "address add 192.0.2.7/32 dev lo"):
    subprocess.run(["ip", *command.split()], check=True)
view = subprocess.Popen([*sys.argv[1:], "--serve", "192.0.2.7:8599"], stdout=subprocess.PIPE, text=True)
def status(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(urllib.request.Request(url, headers=headers), timeout=60).status
    except urllib.error.HTTPError as error:
        return error.code
try:
    printed = re.search(r"http:\\S+", view.stdout.readline())[0]
    base, token = printed.split("?token=")
    print(json.dumps([
        [status(base + path) for path in ("", "state", "metrics", "export", "state?token=x")],
        status(printed),
        status(base + "metrics", Authorization="Bearer " + token),
        status(printed, Host="example.org"),
    ]))
finally:
    view.kill()
"""


class TileServer(ThreadingHTTPServer):
    """Serves HTTPS, and redirects to `elsewhere` if it has one."""

    def __init__(self, tls, elsewhere=None):
        super().__init__(("127.0.0.1", 0), TileHandler)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url, self.elsewhere = f"https://127.0.0.1:{self.server_port}", elsewhere
        self.asked, self.failing = [], False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class TileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, image = self.server, io.BytesIO()
        server.asked.append((self.path, str(self.headers)))
        imsave(image, [[[0.9, 0.9, 0.8]]], format="png")
        self.send_response_only(500 if server.failing else 302 if server.elsewhere else 200)
        if server.elsewhere:
            self.send_header("Location", server.elsewhere.url + self.path)
        self.end_headers()
        self.wfile.write(b"" if server.failing else image.getvalue())


@pytest.fixture
def tiles(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tiles"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with TileServer(tls) as store, TileServer(tls, store) as front:
        yield front
        front.shutdown()
        store.shutdown()


def test_tiles_follow_a_redirect_get_no_token_and_say_when_they_fail(
    visit, serve, board, tiles, monkeypatch
):
    monkeypatch.setenv("SEMSENSE_TOKEN", TOKEN)
    url = serve(board, tiles.url + "/{z}/{x}/{y}.png#© <i>Mappers</i>")
    page = visit(f"{url}?token={TOKEN}", color_scheme="dark")
    expect(page.locator(".tiles .leaflet-tile-loaded").first).to_be_attached()
    expect(page.locator("#map .credit")).to_have_text("© <i>Mappers</i>")
    assert "token" not in page.url and not page.context.cookies()
    tiles.failing = True
    page.locator(".leaflet-control-zoom-in").click()
    expect(page.locator("#map-note")).to_contain_text("do not load")
    for path, headers in (*tiles.asked, *tiles.elsewhere.asked):
        zoom, column, _ = map(int, path.removesuffix(".png").split("/")[1:])
        assert abs(column / 2**zoom - 0.5) < 1e-3  # the site is on the meridian
        assert "slash" not in headers
        assert "cookie" not in headers.lower() and "authorization" not in headers.lower()


def test_the_page_asks_for_a_token_and_fetches_from_nowhere_else(visit, serve, board, monkeypatch):
    monkeypatch.setenv("SEMSENSE_TOKEN", TOKEN)
    url, asked = serve(board), []
    assert "token" not in url  # this is no terminal, so it may be a log
    page = visit(url)
    page.on("request", lambda request: asked.append(request.url))
    page.locator("#token").fill(TOKEN)
    page.locator("#token").press("Enter")
    expect(page.locator("#emitters")).to_contain_text("449.500")
    assert all(own.startswith(url) for own in asked)


def test_a_token_is_required_on_loopback_once_it_is_set(serve, board, monkeypatch):
    monkeypatch.setenv("SEMSENSE_TOKEN", TOKEN)
    url = serve(board)
    assert {ask(url, path)[0] for path in ("/", "/state", "/metrics", "/export")} == {401}
    assert ask(url, "/label", LABEL)[0] == 401 and not board.history.track(1).track.station
    assert (
        ask(url, f"/?token={TOKEN}")[0]
        == ask(url, f"/?token={TOKEN.replace('+', '%2B')}")[0]
        == 200
    )
    assert ask(url, "/label", LABEL, Authorization=f"Bearer {TOKEN}")[0] == 200


def test_other_hosts_and_origins_are_refused(serve, board):
    url = serve(board)
    for header in (
        {"Host": "example.org"},
        {"Origin": "http://example.org"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert ask(url, **header)[0] == ask(url, "/label", LABEL, **header)[0] == 403
    assert not board.history.track(1).track.station
    assert ask(url, "/../server.py")[0] == 404


def test_beyond_loopback_the_printed_address_alone_opens(kept):
    if support.run("unshare", "-rn", "true").returncode:
        pytest.skip("this host allows no network namespace")
    inside = "unshare", "-rn", sys.executable, "-c", BEYOND_LOOPBACK
    done = support.run(*inside, *support.SEMSENSE, "view", kept)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[401] * 5, 200, 200, 403]
