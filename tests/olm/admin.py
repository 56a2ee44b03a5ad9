"""What an admin asks for, and reads on the class."""

from tests.olm.catalog import chain
from tests.rig import class_ref, wait_for
from tests.rig.olm import OVERRIDE, subscription

VERSIONS = chain("3.4.0", "3.4.1", "3.4.2", "3.4.3")


def ask(real, **overrides):
    annotations = {f"{OVERRIDE}ossm-{key}": value for key, value in overrides.items()}
    real.cluster.patch(*class_ref(), {"metadata": {"annotations": annotations}})


def wait_ready(real):
    """With no stage and no warning in the message."""
    __tracebackhide__ = True

    def is_plain():
        found = real.cluster.condition("ControllerReady")
        return found.get("status") == "True" and "\n" not in found["message"]

    wait_for(is_plain, "the class to be ready with no remark", explain=real.describe)


def blocked(real, reason, message=""):
    __tracebackhide__ = True
    return real.cluster.wait_condition("ControllerReady", "False", reason, message=message)["message"]


def theirs(name, package, **spec):
    made = subscription(name, package=package)
    made["spec"] |= {"source": "redhat-operators", "channel": "stable", **spec}
    return made
