"""The log, the greeting and diagnostics."""

import pytest

import weft as wp


class Listener:
    def __init__(self):
        self.heard = []

    def debug(self, message):
        self.heard.append(("debug", message))

    def info(self, message):
        self.heard.append(("info", message))

    def warning(self, message, category=None, stacklevel=1):
        self.heard.append((category, message))

    error = info


@wp.kernel(enable_backward=False)
def twice(a: wp.array[float], b: wp.array[float]):
    b[wp.tid()] = 2.0 * a[wp.tid()]


def lose_a_gradient():
    twice.module.mark_modified()
    a, b = wp.ones(1, requires_grad=True), wp.ones(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(twice, 1, [a, b])
    tape.backward(b)


@pytest.mark.parametrize(
    ("level", "kinds"),
    [(wp.LOG_DEBUG, ["debug", UserWarning]), (wp.LOG_INFO, [UserWarning]), (wp.LOG_ERROR, [])],
)
def test_the_level_selects_what_a_logger_hears(device, level, kinds):
    before = wp.get_logger()
    with wp.ScopedLogger(Listener()) as scope, wp.ScopedLogLevel(level):
        lose_a_gradient()
    assert [kind for kind, message in scope.logger.heard if "'twice'" in message] == kinds
    assert wp.get_logger() is before and wp.config.log_level == wp.LOG_INFO


def test_a_warning_names_the_line_of_the_program(cpu):
    with pytest.warns(UserWarning, match="twice") as caught:
        lose_a_gradient()
    assert caught[0].filename == __file__


def test_launches_are_logged_on_request(device, monkeypatch):
    a, b = wp.ones(3), wp.ones(3)
    with wp.ScopedLogger(Listener()) as scope:
        wp.launch(twice, 2, [a, b])
        monkeypatch.setattr(wp.config, "print_launches", True)
        wp.launch(twice, 3, [a, b])
    assert scope.logger.heard == [("info", f"kernel: twice, dim: (3,), device: {device}")]


def test_bad_settings_change_nothing():
    before = wp.get_logger()
    with pytest.raises(TypeError, match="'debug'"):
        wp.set_logger("loud")
    with pytest.raises(ValueError, match="log_level"):
        wp.config.log_level = "loud"
    assert wp.get_logger() is before and wp.config.log_level == wp.LOG_INFO


@pytest.mark.parametrize(
    ("setting", "count"),
    [("", 1), ("wp.config.quiet = True", 0), ("wp.config.log_level = wp.LOG_WARNING", 0)],
)
def test_the_greeting_comes_once_and_not_at_import(run_python, setting, count):
    program = f"import weft as wp\n{setting}\nprint('imported')\nwp.init()\nwp.get_devices()"
    printed = run_python("-c", program, WEFT_QUIET="")
    assert printed.startswith("imported\n")
    assert printed.count(f"Weft {wp.__version__}\n") == printed.count(wp.config.kernel_cache_dir) == count


def test_diagnostics_name_every_device(capsys):
    found = wp.print_diagnostics()
    printed = capsys.readouterr().out
    assert [each["alias"] for each in found["devices"]] == wp.get_devices()
    assert all(f"  {device}: {device.name}" in printed for device in wp.get_devices())
    assert ("no CUDA" in printed) == (found["cuda_driver"] is None)


def test_the_compiler_is_described():
    archs, version = wp.get_cuda_supported_archs(), wp.get_cuda_toolkit_version()
    assert archs == [] if version is None else version[0] >= 12 and 90 in archs and archs == sorted(archs)
