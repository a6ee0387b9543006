import pytest


@pytest.fixture(params=["sph", "pbf"])
def solver(request):
    return request.param
