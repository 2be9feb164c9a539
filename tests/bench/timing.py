"""Timing commands side by side."""
import os
import shutil
import statistics
import time

NULL = os.open("/dev/null", os.O_RDWR)


def command(*words, **variables):
    argv, environment = [str(word) for word in words], {**os.environ, **variables}
    quiet = [(os.POSIX_SPAWN_DUP2, NULL, fd) for fd in (0, 1)]
    program = shutil.which(argv[0])

    def run():
        status = os.waitpid(os.posix_spawn(program, argv, environment, file_actions=quiet), 0)[1]
        assert status == 0, f"{argv} ended with {status}"
    return run


def compare(title, rounds, contenders, pause=0.0, before=lambda: None, slow=None, own_before=None):
    """The first contender is the baseline. Each round starts with another one, and the first only warms up.
    The slow ones join every tenth round. `own_before` has what some need in place of `before`."""
    contenders = {**contenders, **(slow or {})}
    names = list(contenders)
    times = {name: [] for name in names}
    for turn in range(rounds + 1):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            if turn % 10 and name in (slow or {}):
                continue
            (own_before or {}).get(name, before)()
            time.sleep(pause)
            start = time.perf_counter()
            contenders[name]()
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(taken[1:]) for name, taken in times.items()}
    print(f"\n{title}")
    for name, median in medians.items():
        print(f"  {name:28} {median * 1000:10.1f} ms {median / medians[names[0]]:8.2f} x"
              f"   median of {len(times[name]) - 1}", flush=True)
    return medians
