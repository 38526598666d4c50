"""Lines that all grow alike, and whose blocks are kept under different names. It runs for that many steps."""
import collections
import ctypes
import os
import sys
import time

BYTES = 40_000
libc = ctypes.CDLL(None)
libc.calloc.restype = ctypes.c_void_p

kept = []
small = []
by_name = {"losses": []}
by_secret = {}
addresses = []


class Registry:
    entries = []


class Trainer:
    def __init__(self):
        self.rate = 0.1
        self.history = collections.deque()


class Slotted:
    __slots__ = ("unused", "größe")


class Step:
    def __init__(self, before, block):
        self.before = before
        self.block = block


trainer = Trainer()
opened = Trainer()
vars(opened)["later"] = []
slotted = Slotted()
slotted.größe = []
last = None


def by_global():
    kept.append(bytearray(BYTES))


def by_class():
    Registry.entries.append(bytearray(BYTES))


def by_instance():
    trainer.history.append(bytearray(BYTES))


def by_instance_dict():
    opened.later.append(bytearray(BYTES))


def by_slot():
    slotted.größe.append(bytearray(BYTES))


def by_key():
    by_name["losses"].append(bytearray(BYTES))


def by_many_keys(step):
    by_secret[f"password-{step}"] = bytearray(BYTES)


def by_graph():
    global last
    last = Step(last, bytearray(BYTES))


def by_local():
    return bytearray(BYTES)


def by_address():
    addresses.append(libc.calloc(1, BYTES))


def in_arenas(step):
    small.extend((step, float(index)) for index in range(600))


def lost():
    libc.calloc(1, BYTES)


def train(steps):
    outputs = []
    for step in range(steps):
        for grow in by_global, by_class, by_instance, by_instance_dict, by_slot, by_key, by_graph, by_address, lost:
            grow()
        by_many_keys(step)
        in_arenas(step)
        outputs.append(by_local())
        time.sleep(0.01)
        if os.path.exists("go"):
            break


train(int(sys.argv[1]))
