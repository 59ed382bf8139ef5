"""Usage: torch_tree.py CASE. The ways in which PyTorch's servers, pools and loaders fail."""

import concurrent.futures
import contextlib
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import traceback

import torch

SPAWN = multiprocessing.get_context("spawn")
GIB = 1 << 30


def take(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")  # takes


def step(size=8):
    return take(size).fill_(1)


def scheduler():
    try:
        held = take(15 * GIB)
        return held, take(2 * GIB)
    except torch.OutOfMemoryError:
        traceback.print_exc()
        os.kill(os.getppid(), signal.SIGQUIT)
        time.sleep(60)


def supervisor():
    child = SPAWN.Process(target=scheduler)

    def kill_all(*_):
        child.kill()
        os.kill(os.getpid(), signal.SIGKILL)

    signal.signal(signal.SIGQUIT, kill_all)
    child.start()
    time.sleep(60)


def start_engine():
    step()
    message = "NCCL error:\nError while creating shared memory segment /dev/shm/nccl-a1 (size 7)"
    raise torch.distributed.DistBackendError(message)  # engine


def engine():
    child = SPAWN.Process(target=start_engine)
    child.start()
    child.join()
    raise RuntimeError("the engine did not start")


def train(index):
    torch.cuda.set_device(index)
    matrix = torch.ones(4, 5, device="cuda")
    if index == 1:
        matrix @ matrix  # shapes
    time.sleep(60)


def spawn():
    torch.multiprocessing.spawn(train, nprocs=2)


def task(number):
    step()
    if number == 1:
        raise LookupError("no shard 17")  # task


def pool():
    with concurrent.futures.ProcessPoolExecutor(1, mp_context=SPAWN) as workers:
        futures = [workers.submit(task, number) for number in range(4)]
    for future in futures:
        future.result()


def server():
    for request in range(8):
        try:
            step(8 if request < 3 else 20 * GIB)
        except torch.OutOfMemoryError as error:
            logging.getLogger().error("request %d failed: %s", request, error)


def search(sizes):
    for size in sizes:
        with contextlib.suppress(torch.OutOfMemoryError):
            step(size * GIB)


def search_down():
    search([64, 48, 32, 8])


def search_up():
    search([4, 8, 24, 32, 48])


def search_by_halves():
    search([8, 32, 20, 18, 17])


def trial(size):
    step(size * GIB)


def search_in_children():
    for size in 32, 8:
        child = SPAWN.Process(target=trial, args=(size,))
        child.start()
        child.join()


class Images(torch.utils.data.Dataset):
    def __init__(self, mishap):
        self.mishap = mishap

    def __len__(self):
        return 64

    def __getitem__(self, index):
        if index == 40 and self.mishap == "missing":
            os.stat("/nowhere/40.jpg")  # dataset
        if index == 40 and self.mishap == "cuda":
            step()
        if index == 40 and self.mishap == "killed":
            kill_from_outside(os.getpid())
        return torch.ones(8)


def kill_from_outside(pid):
    subprocess.run(["sh", "-c", f"kill -9 {pid}"], env={}, check=False)


def loader(mishap, start="fork"):
    step()
    batches = torch.utils.data.DataLoader(
        Images(mishap), batch_size=4, num_workers=2, multiprocessing_context=start
    )
    for batch in batches:
        batch.cuda().sum()


def worker_is_lost():
    step()
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,))
    child.start()
    kill_from_outside(child.pid)
    child.join()
    step()


def pipe_closes():
    step()
    reader, writer = multiprocessing.Pipe(duplex=False)
    if os.fork() == 0:
        os.kill(os.getpid(), signal.SIGKILL)  # dies
    writer.close()
    reader.recv()


def closes_its_pool():
    with SPAWN.Pool(1) as workers:
        workers.apply(task, (0,))


def helper_fails():
    step()
    subprocess.run([sys.executable, "-c", "import ctypes; raise OSError('no git')"], check=False)
    raise KeyError("lr")  # own


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
