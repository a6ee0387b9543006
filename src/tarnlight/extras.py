"""What a pip extra adds. The command line checks for one before it imports NumPy."""

from importlib.util import find_spec

from tarnlight.scene.errors import InputError

DENOISED_SAMPLES = 16  # paths a pixel, unless a number is given


def require_denoiser(key: str) -> None:
    if find_spec("mitsuba_oidn") is None:
        raise InputError(f'{key}: Open Image Denoise is not installed; run pip install "tarnlight[denoise]"')


def require_nibabel() -> None:
    if find_spec("nibabel") is None:
        raise InputError('NIfTI files need nibabel, which is not installed; run pip install "tarnlight[medical]"')
