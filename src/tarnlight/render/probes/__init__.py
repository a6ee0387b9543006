"""Irradiance probes, which stand for every bounce after a path's last (DDGI, Majercik et al. 2019)."""
