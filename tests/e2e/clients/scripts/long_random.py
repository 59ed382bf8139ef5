"""Usage: long_random.py LIBDEEP SEED STEPS. With no steps it goes on until it is killed.

Three threads launch, allocate and capture at random, mostly from places that are new. Each launch's
shape says what its name and both its stacks must be: see long_jobs_test.cpp.
"""

import contextlib
import ctypes
import itertools
import random
import sys
import threading

from sim_driver import Handle, capture, cuda, generated, kernel, must, new_stream, start

deep = ctypes.CDLL(sys.argv[1])
seed, steps = int(sys.argv[2]), int(sys.argv[3])
numbers = itertools.count(1)
GUILTY = 60000


def name_of(number):
    return "guilty" if number == GUILTY else f"k{number}_" + (str(number) * 500)[: number * 7 % 500]


class Worker:
    def __init__(self, index):
        self.random = random.Random(10 * seed + index)
        self.module, self.stream = start(), new_stream()
        self.places, self.graphs, self.blocks = [], [], []
        self.launches = self.unfinished = 0

    def place(self):
        if len(self.places) < 30 or self.random.random() < 0.6:
            number = next(numbers)
            name, path = self.random.randrange(1, GUILTY), self.random.randrange(4096)
            self.places.append((number, generated(number), name, path))
            if len(self.places) > 30:
                self.places.pop(self.random.randrange(10, 30))
            return self.places[-1]
        return self.random.choice(self.places)

    def launch(self, name=None):
        number, forward, usual, path = self.place()
        function = kernel(self.module, name_of(name or usual))
        must(forward(deep.launch_along, path, function, number, name or usual, self.stream))
        return number

    def new_graph(self):
        nodes = self.random.randrange(1, 8)
        return capture(self.stream, lambda: [self.launch() for _ in range(nodes)])

    def allocate(self):
        number, forward, _, _ = self.place()
        block, size = Handle(), ctypes.c_size_t(256 * (number % 1000 + 1))
        must(forward(cuda.cuMemAlloc_v2, ctypes.byref(block), size))
        self.blocks.append(block)
        if len(self.blocks) > 10:
            must(cuda.cuMemFree_v2(self.blocks.pop(self.random.randrange(3, 10))))

    def step(self):
        choice = self.random.random()
        if self.unfinished >= 8:
            must(cuda.cuStreamSynchronize(self.stream))
            self.unfinished = 0
        elif choice < 0.2:
            self.allocate()
        elif choice < 0.22 or not self.graphs:
            # The first lives to the end.
            self.graphs.append(self.new_graph())
            if len(self.graphs) > 2:
                must(cuda.cuGraphExecDestroy(self.graphs.pop(1)))
        else:
            if choice < 0.225:
                must(cuda.cuGraphLaunch(self.random.choice(self.graphs), self.stream))
            else:
                self.launch()
            self.launches += 1
            self.unfinished += 1


def work(index, workers):
    workers.append(worker := Worker(index))
    for done in range(steps) if steps else itertools.count():
        worker.step()
        if (index, done) == (0, 500):
            print("ready=1", flush=True)


def fault(worker):
    """The guilty work is old by the time that it is noticed, and in odd seeds older still."""
    found = []
    if seed % 2:
        graph = capture(
            worker.stream, lambda: (worker.launch(), found.append(worker.launch(GUILTY)))
        )
        for _ in range(1000):
            worker.step()
        must(cuda.cuGraphLaunch(graph, worker.stream))
    else:
        found.append(worker.launch(GUILTY))
    print(f"guilty={found[0]}", flush=True)
    with contextlib.suppress(RuntimeError):
        for _ in range(200):
            must(cuda.cuGraphExecDestroy(worker.new_graph()))
    must(cuda.cuCtxSynchronize())


def main():
    workers = []
    threads = [threading.Thread(target=work, args=(index, workers)) for index in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    start()
    try:
        fault(workers[0])
    finally:
        print(f"launches={sum(worker.launches for worker in workers) + 1}")
        print(f"blocks={sum(len(worker.blocks) for worker in workers)}")


main()
