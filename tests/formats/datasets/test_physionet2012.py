from tests.formats.files import convert, written


def test_a_stay_gives_its_pressures_line_first_and_counts_the_rest(tmp_path):
    rows = [
        "00:00,RecordID,1", "00:00,Gender,0", "01:00,SysABP,110", "01:00,NISysABP,125",
        "02:00,NISysABP,120", "02:00,NIDiasABP,60", "03:00,MAP,50", "03:00,MAP,90", "04:00,MAP,0",
        "04:00,Lactate,>20", "04:00,Urine,30", "05:00,Urine,40",
    ]  # fmt: skip
    found = convert(written(tmp_path / "1.txt", "Time,Parameter,Value", *rows))

    assert (found.values("sbp_mmhg"), found.values("dbp_mmhg")) == ([110, 120], [60])
    assert (found.values("lactate_mmol_l"), found.values("sex")) == ([20], ["female"])
    assert found.values("map_mmhg") == [50]
    assert "MAP is both 50 and 90" in found.said
    assert "parameters not used: 'Urine' (2)" in found.said
