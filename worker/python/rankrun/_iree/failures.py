"""Turns IREE's statuses into errors that say what was expected, what was found, and the mend."""

import re

from iree.runtime.version import VERSION

from rankrun._runtime import Error, Reason


def status_of(error: Exception) -> str:
    """IREE's words, without the places in its own source and without the VM's stack."""
    text = re.sub(r"\S+\.(?:c|cc|h):\d+: |<vm>:\d+: ", "", str(error))
    return re.split(r";\s*(?:while calling import|\n|$)", text, maxsplit=1)[0]


def explain(error: Exception, driver: str, *, running: bool = False) -> Error:
    status = status_of(error)
    if "hal.channel.create" in status and "UNIMPLEMENTED" in status:
        return Error(
            Reason.BAD_MODULE,
            f"the module uses IREE's own collectives, which the driver {driver} does not have; "
            "compile its StableHLO with `rankrun compile`, which uses rankrun's",
        )
    if "INCOMPATIBLE" in status and (formats := formats_in(status)):
        return Error(
            Reason.BAD_MODULE,
            f"expected a module for the driver {driver} on this machine, but found one for "
            f"{formats}; compile it for this device, or change spec.device or spec.iree.driver",
        )
    if re.search("version mismatch|module .* version|required import|unresolved", status):
        return Error(
            Reason.BAD_MODULE,
            f"expected a module for IREE {VERSION}, but found one from another release ({status}); "
            "compile it with the same release of iree-base-compiler",
        )
    if "creating vm module" in status:
        return Error(
            Reason.BAD_MODULE,
            f"expected a whole module for IREE {VERSION}, but found one that is damaged, cut "
            f"short or from another release ({status})",
        )
    if "parameter" in status and "NOT_FOUND" in status:
        return Error(Reason.BAD_MODULE, f"{status}; spec.iree.parameters must supply it")
    if "RESOURCE_EXHAUSTED" in status:
        return Error(Reason.OUT_OF_MEMORY, status)
    if "hal.channel" in status:
        return Error(Reason.COLLECTIVE_ERROR, status)
    misfit = not running or "hal.buffer_view.assert" in status
    return Error(Reason.BAD_MODULE if misfit else Reason.FUNCTION_ERROR, status)


def formats_in(status: str) -> str:
    targets = re.findall(r'#hal\.executable\.target<"([^"]+)", "([^"]+)"', status)
    return ", ".join(f"{backend} ({kind})" for backend, kind in targets)
