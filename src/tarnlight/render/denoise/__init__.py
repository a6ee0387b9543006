"""The filters that turn one path a pixel into a clean picture."""
