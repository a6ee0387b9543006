"""Medical scans in NIfTI-1 and NIfTI-2 files."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.extras import require_nibabel
from tarnlight.scene.samples import check_layout

# NIfTI's axes point to the patient's right, front and top. One who stands facing +z has their right hand at -x.
STANDING = np.array([[-1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, 1.0, 0.0]])
METRES = {"meter": 1.0, "mm": 1e-3, "micron": 1e-6, "unknown": 1e-3}


def read_nifti(path: Path) -> tuple[NDArray[Any], NDArray[np.float64], NDArray[np.float64]]:
    """The values [i, j, k], a step along each index in metres as a column of [3, 3], and the centre."""
    require_nibabel()
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    shape = image.shape[:3] if set(image.shape[3:]) == {1} else image.shape
    check_layout(shape, image.get_data_dtype())
    axes = STANDING @ image.affine[:3, :3] * METRES[image.header.get_xyzt_units()[0]]
    with np.errstate(over="ignore"):
        return image.get_fdata(dtype=np.float32).reshape(shape), axes, np.zeros(3)
