"""TLS for the HTTP transport, from the same files as gRPC's."""

import contextlib
import ssl

from toolcar.access.settings import AccessSettings


class RenewingContext:
    """Each handshake is made with the files as they are then. Start-up has checked them."""

    def __init__(self, settings: AccessSettings) -> None:
        self._settings = settings
        self._stamps = self._read_stamps()
        self.context = self._current = self._load()
        # It is called whether or not the client names a server.
        self.context.sni_callback = self._switch

    def _switch(self, connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        # If a renewal is half done or broken, the earlier files stay in use, as for gRPC.
        with contextlib.suppress(OSError):
            if (stamps := self._read_stamps()) != self._stamps:
                self._stamps = stamps
                self._current = self._load()
        connection.context = self._current

    def _read_stamps(self) -> list[tuple[int, int]]:
        files = self._settings.tls_cert, self._settings.tls_key, self._settings.tls_client_ca
        stats = [path.stat() for path in files if path]
        return [(stat.st_ino, stat.st_ctime_ns) for stat in stats]

    def _load(self) -> ssl.SSLContext:
        settings = self._settings
        assert settings.tls_cert
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # With no password given, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        if settings.tls_client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(settings.tls_client_ca)
            # A resumed session would outlive the authority that vouched for it.
            context.options |= ssl.OP_NO_TICKET
            context.num_tickets = 0
        return context
