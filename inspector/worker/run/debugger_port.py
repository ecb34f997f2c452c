"""Waits for an editor's debugger, so that a run can be walked line by line."""

from ...errors import InputError
from ..parent_line import tell

_HOST = "127.0.0.1"  # whoever connects can run any code


def wait_for_debugger(port: int) -> None:
    try:
        import debugpy
    except ImportError:
        raise InputError("--debug-port needs debugpy.", "Install graph-inspector[debug].") from None
    debugpy.configure(subProcess=False)
    try:
        debugpy.listen((_HOST, port))
    except RuntimeError as error:
        raise InputError(f"The debugger cannot listen on port {port}: {error}.", "Choose another port.") from None
    tell(f"Waiting for a debugger to attach to {_HOST}:{port}. Ctrl-C gives up.")
    debugpy.wait_for_client()
