"""Holds the back ends' tables against the vendors' current headers, which `tests/run.sh --full devices` installs."""
import re
from fnmatch import fnmatchcase

import pytest
from harness import SOURCE
from vendors import VENDORS

pytestmark = pytest.mark.full

INCLUDE = VENDORS / "include"
CUDA = VENDORS / "targets/x86_64-linux/include"
DECLARED = r"\b({}\w+)\s*\([^;{{}}]*\)\s*;"
# A back end's source, its headers, how a call stands in those, and the calls that are later than they are.
DRIVERS = {
    # CUPTI's ids have each version of each call of cuda.h.
    "cuda": ("cuda_calls.cpp", [CUDA / "cupti_driver_cbid.h"], r"CBID_(cu\w+?)(?:_pt[ds][sz])?\s*=", []),
    "hip": (
        "hip.cpp",
        [INCLUDE / "hip/hip_runtime_api.h", INCLUDE / "hip/amd_detail/amd_hip_runtime_pt_api.h"],
        DECLARED.format("hip"),
        ["hipMemcpyBatchAsync", "hipMemcpy3DBatchAsync", "hipMemcpy3DPeer", "hipMemcpy3DPeerAsync"],
    ),
    "hsa": ("hsa.cpp", [INCLUDE / "hsa/hsa.h", INCLUDE / "hsa/hsa_ext_amd.h"], DECLARED.format("hsa_"), []),
    "level_zero": ("level_zero.cpp", [INCLUDE / "level_zero/ze_api.h"], DECLARED.format("ze[A-Z]"), []),
    "opencl": ("opencl.cpp", [INCLUDE / "CL/cl.h", INCLUDE / "CL/cl_gl.h"], r"\n(cl[A-Z][A-Za-z0-9]+)\s*\(", []),
}
# Wide, so that a call of a new kind is caught and someone must judge it.
TOUCHES_MEMORY = re.compile(
    r"alloc|free(?!ze)|memcpy|copy|import|attach|(?<!mip)map(?!flags)|host(un)?register|memory_(de)?register|"
    r"lock(?!s|size)|addnode|open|trim|resident|enqueue(read|write)|"
    r"(mem|array|image|buffer|pipe|multicast|handle_)\w*(create|destroy|release|retain)|"
    r"(create|destroy|release|retain)\w*(mem|array|image|buffer|pipe)",
    re.IGNORECASE,
)


def calls_of(driver):
    _, headers, form, _ = DRIVERS[driver]
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", "".join(header.read_text() for header in headers), flags=re.DOTALL)
    return set(re.findall(form, text))


def followed_by(driver):
    return set(
        re.findall(r'^    \{"(\w+)",', (SOURCE / "runtime/devices" / DRIVERS[driver][0]).read_text(), re.MULTILINE)
    )


def excused():
    """Each paragraph is a reason, and then patterns."""
    patterns = []
    for paragraph in (SOURCE / "tests/devices/unfollowed.txt").read_text().split("\n\n"):
        assert paragraph.startswith("# "), f"these have no reason: {paragraph}"
        patterns += re.sub(r"#.*", "", paragraph).split()
    return patterns


def unfollowed(driver):
    return {call for call in calls_of(driver) - followed_by(driver) if TOUCHES_MEMORY.search(call)}


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_call_that_allocates_frees_or_copies_is_followed_or_has_a_reason(driver):
    patterns = excused()
    missed = [call for call in unfollowed(driver) if not any(fnmatchcase(call, pattern) for pattern in patterns)]
    assert not missed, f"add a row to runtime/devices, or a reason to tests/devices/unfollowed.txt: {sorted(missed)}"


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_call_that_is_followed_exists_and_would_have_been_missed(driver):
    followed = followed_by(driver)
    assert len(followed) > 10 and followed - calls_of(driver) <= set(DRIVERS[driver][3])
    unnoticed = [call for call in followed if not TOUCHES_MEMORY.search(call)]
    assert [call for call in unnoticed if not re.search("Synchronize|Ctx|Reset|Finish|Wait", call)] == []


def test_each_reason_is_still_needed():
    calls = set().union(*map(unfollowed, DRIVERS))
    assert [pattern for pattern in excused() if not any(fnmatchcase(call, pattern) for call in calls)] == []
