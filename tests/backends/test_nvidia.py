"""What someone with an NVIDIA card is told, for each card, driver and build."""

import pytest

from lite2onnx.backends import build, devices, installation
from lite2onnx.backends.device import Unavailable
from lite2onnx.backends.devices import linux, nvidia, nvidia_driver, tensorrt
from lite2onnx.backends.devices.nvidia_driver import Card, Driver

RTX_3060 = Card("RTX 3060", (8, 6))
CUDA_13 = 'install "onnxruntime-gpu[cuda,cudnn]"'
CUDA_12 = 'install "onnxruntime-gpu[cuda,cudnn]<1.27"'


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def describe(driver, *, cuda=13, libraries=True, system="linux", x64=True, files=()):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(installation, "_is_uv_project", lambda: False)
        monkeypatch.setattr(linux, "ROOT", tmp_path)
        monkeypatch.setattr(nvidia_driver, "find", lambda: driver)
        monkeypatch.setattr(build, "has_provider", lambda provider: bool(cuda))
        monkeypatch.setattr(build, "cuda_major", lambda: cuda)
        monkeypatch.setattr(nvidia, "_preload", lambda: None)
        monkeypatch.setattr(nvidia, "can_load", libraries if callable(libraries) else lambda name: libraries)
        monkeypatch.setattr(nvidia, "is_x64", lambda: x64)
        for module in (installation, nvidia, tensorrt):
            monkeypatch.setattr(module, "system", lambda: system)

    return describe


def trouble(device="cuda", adapter=None):
    """The reason and the remedy, whether they are found before a session is tried or after."""
    try:
        devices.named(device).setups(adapter)
    except Unavailable as error:
        return str(error), " | ".join(error.remedy).rsplit(" --python ", 1)[0]
    error = devices.named(device).explain_failure(adapter)
    return error and (str(error), " | ".join(error.remedy).rsplit(" --python ", 1)[0])


def test_a_sound_machine_has_no_trouble(machine):
    machine(Driver((13, 0), (RTX_3060,)))
    assert trouble() is None
    assert devices.named("cuda").find_gpu() == "RTX 3060"


@pytest.mark.parametrize("driver", [None, Driver((13, 0)), Driver((13, 0), error=nvidia_driver.NO_DEVICE)])
@pytest.mark.parametrize("system", ["linux", "win32"])
@pytest.mark.parametrize("cuda", [0, 13])
def test_without_a_card_nothing_is_advised(machine, driver, system, cuda):
    machine(driver, system=system, cuda=cuda)
    assert trouble() == ("no NVIDIA GPU or driver was found", "")
    assert not devices.named("cuda").find_gpu()


def test_a_card_without_its_driver(machine):
    machine(None, files={"sys/class/drm/renderD128/device/vendor": "0x10de\n", "dev/dri/renderD128": ""})
    reason, remedy = trouble()
    assert "driver is not installed" in reason
    assert "nvidia-smi" in remedy


def test_a_card_that_a_container_was_not_given_does_not_count(machine):
    machine(None, files={"sys/class/drm/renderD128/device/vendor": "0x10de\n"})
    assert not devices.named("cuda").find_gpu()


def test_missing_libraries(machine):
    machine(Driver((13, 0), (RTX_3060,)), libraries=lambda name: "cudnn" not in name)
    reason, remedy = trouble()
    assert "(libcudnn.so.9)" in reason
    assert remedy.endswith(CUDA_13)


def test_an_old_driver_is_not_told_to_install_what_it_has(machine):
    machine(Driver((12, 4), (RTX_3060,)))
    reason, remedy = trouble()
    assert "supports CUDA 12.4" in reason
    assert "580" in remedy
    assert remedy.endswith(CUDA_12)


def test_a_driver_too_old_for_any_build(machine):
    machine(Driver((11, 8), (RTX_3060,)))
    assert trouble()[1] == "update NVIDIA's driver to 580 or later"


@pytest.mark.parametrize("driver", [(12, 4), (13, 0)])
@pytest.mark.parametrize("card", [Card("GTX 1080", (6, 1)), Card("V100", (7, 0))], ids=lambda card: card.name)
def test_an_older_card_gets_the_last_build_for_cuda_12(machine, card, driver):
    machine(Driver(driver, (card,)))
    reason, remedy = trouble()
    assert f"no code for the {card.name}" in reason
    assert remedy.endswith(f'{CUDA_12} "nvidia-cudnn-cu12<9.11"')
    machine(Driver(driver, (card,)), cuda=12)
    assert trouble() is None


@pytest.mark.parametrize(
    ("system", "capability", "builds"),
    [
        ("linux", (8, 9), {12, 13}),
        ("linux", (9, 0), {12, 13}),
        ("linux", (10, 0), {12}),
        ("linux", (12, 0), {12, 13}),
        ("win32", (5, 2), {12}),
        ("win32", (8, 0), {13}),
        ("win32", (9, 0), {12}),
        ("win32", (12, 0), {12, 13}),
    ],
)
@pytest.mark.parametrize("cuda", [12, 13])
def test_a_card_is_sent_to_a_wheel_that_has_its_machine_code_or_ptx(machine, system, capability, builds, cuda):
    machine(Driver((13, 0), (Card("card", capability),)), system=system, cuda=cuda)
    if cuda in builds:
        assert trouble() is None
    else:
        assert (CUDA_13 if cuda == 12 else CUDA_12) in trouble()[1]


@pytest.mark.parametrize(
    ("card", "system", "other"),
    [
        (Card("GTX 970", (5, 2)), "linux", "onnxruntime-ep-webgpu"),
        (Card("P100", (6, 0)), "win32", "onnxruntime-directml"),
        (Card("V100", (7, 0)), "win32", "onnxruntime-directml"),
    ],
)
def test_a_card_that_no_wheel_runs_on_is_sent_to_another_provider(machine, card, system, other):
    machine(Driver((13, 0), (card,)), system=system)
    reason, remedy = trouble()
    assert f"no code for the {card.name}" in reason
    assert remedy.endswith(f"install {other}")


@pytest.mark.parametrize(("driver", "advice"), [((13, 0), "install onnxruntime-gpu"), ((12, 6), "JetPack")])
def test_a_jetson_keeps_its_own_libraries(machine, driver, advice):
    machine(Driver(driver, (Card("Orin", (8, 7)),)), cuda=0, x64=False, files={"etc/nv_tegra_release": "R36"})
    reason, remedy = trouble()
    assert "no CUDA for the Orin" in reason
    assert advice in remedy
    assert "cudnn" not in remedy


def test_tensorrt_of_the_wrong_version(machine):
    machine(Driver((13, 0), (RTX_3060,)), libraries=lambda name: name != "libnvinfer.so.10")
    reason, remedy = trouble("tensorrt")
    assert reason.startswith("TensorRT 11 is installed")
    assert remedy.endswith('"tensorrt-cu13==10.*"')


def test_cuda_is_opened_with_the_settings_that_keep_it_exact(machine):
    machine(Driver((13, 0), (RTX_3060, RTX_3060)))
    setups = devices.named("cuda").setups(1)
    (engine,) = devices.named("tensorrt").setups(1)
    for setup in (*setups, setups[0].rival, engine.second):
        assert (setup.provider_options["use_tf32"], setup.provider_options["device_id"]) == ("0", "1")
        assert setup.lock is engine.lock
    assert setups[-1].capture is None
    assert "no adapter 2" in trouble(adapter=2)[0]
