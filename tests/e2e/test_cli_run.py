"""`mayfly run` behaves like the local program."""

import json
import os
import pty
import signal
import sys
import threading

import pytest
from mock_daemon import PATIENCE, RUN_ID, STDERR, STDOUT, get_bytes, wait_until
from mock_installation import cli_fixture, mock_fixture  # noqa: F401

RUN = ["run", "--", "task"]
ALL_BYTES = bytes(range(256))

# Plays a shell: runs its arguments as a background job, and gives it the terminal on SIGUSR1.
BACKGROUND = """
import fcntl, os, signal, subprocess, sys, termios
os.setsid()
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
signal.signal(signal.SIGUSR1, lambda *_: os.tcsetpgrp(0, job.pid))
job = subprocess.Popen(sys.argv[1:], preexec_fn=os.setpgrp)
sys.exit(job.wait())
"""


def ends_with(*result, stdout=b"", stderr=b"", **fields):
    def task(stream):
        stream.start()
        stream.send(STDOUT, stdout)
        stream.send(STDERR, stderr)
        stream.exit(*result, **fields)

    return task


def flood(stream):
    stream.start()
    while True:
        stream.send(STDOUT, b"y\n" * 30000)


def start_running(cli, mock, then, **options):
    def task(stream):
        stream.start()
        stream.send(STDOUT, b"up\n")
        then(stream)

    mock.task = task
    process = cli.start(*RUN, **options)
    assert process.stdout.readline() == b"up\n"
    return process


def test_output_stays_apart_and_exact_and_the_status_is_the_programs(cli, mock):
    mock.task = ends_with(3, stdout=ALL_BYTES, stderr=ALL_BYTES[::-1])
    done = cli(*RUN)
    assert (done.returncode, done.stdout, done.stderr) == (3, ALL_BYTES, ALL_BYTES[::-1])


def test_input_arrives_as_it_comes(cli, mock):
    process = cli.start(*RUN)
    for line in b"one\n", b"two\n":
        os.write(process.stdin.fileno(), line)
        assert process.stdout.readline() == line
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


def test_much_input_and_output_at_once_do_not_deadlock(cli, mock):
    data = os.urandom(20_000_000)
    assert cli(*RUN, input=data).stdout == data


def test_the_run_ends_though_its_input_does_not(cli, mock):
    mock.task = ends_with(7)
    assert cli.start(*RUN).wait(PATIENCE) == 7
    with open("/dev/zero", "rb") as endless:
        assert cli(*RUN, stdin=endless).returncode == 7


@pytest.mark.parametrize("redirection", ["<&-", "0>/dev/null", "</", "<&- >&- 2>&-"])
def test_input_that_cannot_be_read_is_no_input(cli, mock, redirection):
    done = cli(*RUN, through=["sh", "-c", f'exec "$@" {redirection}', "sh"])
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_background_job_runs_and_gets_its_terminal_in_the_foreground(cli, mock):
    def echo_a_line(stream):
        stream.send(STDOUT, b"".join(stream.input()))
        stream.exit()

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"typed\n\x04")
    shell = [sys.executable, "-c", BACKGROUND]
    process = start_running(cli, mock, echo_a_line, through=shell, stdin=terminal)
    process.send_signal(signal.SIGUSR1)
    assert process.communicate(timeout=PATIENCE) == (b"typed\n", b"")
    os.close(keyboard)
    os.close(terminal)


def test_a_closed_stdout_ends_it_as_sigpipe_would(cli, mock):
    mock.task = flood
    process = cli.start(*RUN)
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(PATIENCE) == -signal.SIGPIPE
    assert process.stderr.read() == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_task_whose_last_words_are_shown(cli, mock, number):
    def die(stream):
        received = mock.signals.get(timeout=PATIENCE)
        stream.send(STDERR, b"bye\n")
        stream.exit(128 + received, "signaled", signal=received)

    process = start_running(cli, mock, die)
    process.send_signal(number)
    assert process.wait(PATIENCE) == 128 + number
    assert process.stderr.read() == b"bye\n"


def test_a_task_that_ignores_the_signal_is_hung_up_on_though_nobody_reads(cli, mock):
    mock.task = flood
    process = cli.start(*RUN)
    process.stdout.readline()
    process.terminate()
    assert process.wait(PATIENCE) == 143


@pytest.mark.parametrize("daemon_answers", [True, False])
def test_a_second_ctrl_c_hangs_up(cli, mock, daemon_answers):
    process = start_running(cli, mock, lambda stream: stream.await_hang_up())
    if not daemon_answers:
        mock.intercept = lambda handler: not handler.rfile.read()
    process.send_signal(signal.SIGINT)
    wait_until(lambda: len(mock.requests) == 2)
    process.send_signal(signal.SIGINT)
    assert process.wait(1.5) == 130
    assert process.stderr.read() == b""


def test_ctrl_c_ends_a_run_that_waits_in_the_queue(cli, mock):
    mock.intercept = lambda handler: not handler.rfile.read()
    process = cli.start(*RUN)
    wait_until(lambda: mock.requests)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 130


def test_a_signal_that_the_caller_ignores_stays_ignored(cli, mock):
    def die(stream):
        stream.exit(mock.signals.get(timeout=PATIENCE))

    process = start_running(cli, mock, die, through=["nohup"])
    process.send_signal(signal.SIGHUP)
    process.terminate()
    assert process.wait(PATIENCE) == signal.SIGTERM


def test_a_limit_is_explained(cli, mock):
    mock.task = ends_with(124, "timeout", message="it ran for 1 s", stdout=b"so far")
    done = cli(*RUN)
    assert (done.returncode, done.stdout) == (124, b"so far")
    assert done.stderr == b"mayfly: it ran for 1 s\n"


def test_a_failed_vm_shows_its_console_harmlessly(cli, mock):
    mock.task = ends_with(125, "vm_failed", message="it panicked", console="a\x1b[2J\r\nb")
    done = cli(*RUN)
    assert done.returncode == 125
    assert done.stderr.endswith(b"  | a\\x1b[2J\n  | b\n")


def test_an_exit_that_comes_during_the_upload_is_heard(cli, mock):
    finished = threading.Event()

    def refuse(stream):
        stream.read()
        stream.exit(125, "vm_failed", message="the disk is full")
        finished.wait(PATIENCE)

    mock.task = refuse
    done = cli("run", "-f", "/dev/zero", "--", "true")
    finished.set()
    assert (done.returncode, done.stderr) == (125, b"mayfly: the disk is full\n")


def test_a_daemon_that_dies_mid_run_points_to_its_log(cli, mock):
    (cli.home / "daemon.log").touch()
    mock.task = lambda stream: stream.start()
    done = cli(*RUN)
    assert done.returncode == 125
    assert b"lost the daemon" in done.stderr
    assert bytes(cli.home / "daemon.log") in done.stderr
    assert mock.routes == ["POST /v1/runs"]


@pytest.mark.parametrize(
    "frame", [(0, b"x"), (4, b"x"), (9, b"x"), (1, b"{}"), (7, b"nonsense"), (7, b"{}")]
)
def test_a_frame_that_makes_no_sense_is_a_failure(cli, mock, frame):
    mock.task = lambda stream: (stream.start(), stream.send(*frame))
    assert cli(*RUN).returncode == 125


def test_a_refusal_is_shown_in_the_daemons_words(cli, mock):
    error = {"error": {"code": "busy", "message": "the queue is full"}}
    mock.intercept = lambda handler: not handler.answer(429, error)
    done = cli(*RUN)
    assert (done.returncode, done.stderr) == (125, b"mayfly: the queue is full\n")


def test_json_is_the_whole_result(cli, mock):
    mock.task = ends_with(2, stdout="é".encode(), stderr=ALL_BYTES, usage={"wall_ms": 5})
    done = cli("run", "--json", "--", "task")
    result = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (2, b"")
    assert get_bytes(result, "stderr") == ALL_BYTES
    del result["stderr"], result["stderr_base64"]
    assert result == {
        "id": RUN_ID,
        "reason": "exited",
        "exit_code": 2,
        "usage": {"wall_ms": 5},
        "stdout": "é",
    }


def test_json_holds_no_more_output_than_a_whole_reply(cli, mock):
    mock.task = flood
    done = cli("run", "--json", "--", "yes")
    result = json.loads(done.stdout)
    assert (done.returncode, result["reason"]) == (125, "output_limit")
    assert len(result["stdout"]) == 16 << 20
