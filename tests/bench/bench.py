"""Runs the benchmarks. docs/development/performance.md gives the method.

Usage: bench.py BUILD_FOLDER [PART...]. It prints figures and judges none: a timed test would be flaky.
"""
import os
import sys
import tempfile

import budget_parts
import device_parts
import holder_parts
import job_parts
import measure
import program_parts
import scale_parts
import viewing_parts

MODULES = (program_parts, budget_parts, holder_parts, job_parts, device_parts, scale_parts, viewing_parts)
PARTS = {part.__name__: part for module in MODULES for part in module.PARTS}

if __name__ == "__main__":
    if not set(sys.argv[2:]) <= set(PARTS):
        sys.exit(f"choose from: {' '.join(PARTS)}")
    measure.adopt_orphans()
    os.environ["PYTHONMALLOC"] = "malloc"
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["OMPI_ALLOW_RUN_AS_ROOT"] = os.environ["OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] = "1"
    os.environ["OMPI_MCA_rmaps_base_oversubscribe"] = "1"
    os.environ["OMPI_MCA_hwloc_base_binding_policy"] = "none"
    os.environ["HWLOC_COMPONENTS"] = "-opencl"  # or each MPI_Init loads PoCL, which would flatter the ratios
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[2:] or PARTS:
            PARTS[name]()
