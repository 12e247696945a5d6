from tests.soak import Soak


async def test_a_short_soak_passes_and_would_notice_a_loss(tmp_path):
    soak = Soak(tmp_path, seed=0)
    await soak.run(seconds=3)
    assert soak.report() == []
    assert soak.kills >= 2 and soak.crowd.counts["malformed packets"]

    soak.crowd.acknowledged["default"].add(-1)
    soak.check_readings()
    assert soak.report() == ["acknowledged readings were lost: [-1]"]
