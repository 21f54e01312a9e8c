"""`demo`: recordings, or a simulated theatre and ward, on the bedside page."""

from pathlib import Path
from tempfile import TemporaryDirectory

from oxywatch.api.options import configured_kit
from oxywatch.cli.inputs import OptionalInputs, reading, reads_recordings
from oxywatch.cli.progress import progress_bar
from oxywatch.cli.serve import DEFAULT_PORT, Port, serve_until_signal
from oxywatch.formats.files.options import ReadOptions
from oxywatch.wording import counted


@reads_recordings
def demo(
    inputs: OptionalInputs = None,
    port: Port = DEFAULT_PORT,
    *,
    options: ReadOptions,
) -> None:
    """Show recordings, or a simulated unit, on the bedside page. It needs no other server."""
    from oxywatch.monitor.kit import Kit
    from oxywatch.server.app import listen
    from oxywatch.server.demo import SPEED, DemoHost
    from oxywatch.server.recorded import RecordedHost
    from oxywatch.settings import Settings
    from oxywatch.streams.embedded.host import EmbeddedHost

    listener, kit = listen("127.0.0.1", port), configured_kit() if inputs else Kit.load()
    with TemporaryDirectory(prefix="oxywatch-demo-") as folder:
        embedded = EmbeddedHost(Path(folder), kit, Settings())
        if not inputs:
            note = f"Every patient is simulated, at {SPEED} times real speed, and nothing is kept."
            serve_until_signal(DemoHost(embedded), kit, listener, note)
            return
        with reading(inputs, options) as recording:
            with progress_bar() as progress:
                host = RecordedHost(embedded, recording, progress)
            cases = counted(len(recording.frames), "case")
            note = f"{cases}, {host.rejected} rejected. Nothing is kept."
            serve_until_signal(host, kit, listener, note)
