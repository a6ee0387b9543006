import json

import tarnlight as tl


def test_report_holds_one_entry_a_measurement(tmp_path):
    report = tl.Report()
    for time in (0.0, 0.5):
        liquid = {"volume": 2.0, "bounds": [[0, 0, 0], [1, time, 1]]}
        report.add({"time": time, "gauges": {"H1": time + 1}, "bodies": {}, "liquid": liquid})
    report.save(tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text()) == {
        "time": [0, 0.5],
        "gauges": {"H1": [1, 1.5]},
        "bodies": {},
        "liquid": {"volume": [2, 2], "bounds": [[[0, 0, 0], [1, 0, 1]], [[0, 0, 0], [1, 0.5, 1]]]},
    }
