"""From rays to a picture: camera paths, photons, the denoiser and the tone map."""
