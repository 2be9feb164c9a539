#!/usr/bin/env python3
"""usage: under_profile.py PROFILE WITHHELD COMMAND [ARG...]

Runs a command under a container's seccomp profile, less the one system call WITHHELD ("-" for none).
"""
import ctypes
import json
import os
import sys

ALLOW, ERRNO, EQUAL = 0x7FFF0000, 0x00050000, 4


class Comparison(ctypes.Structure):
    _fields_ = [("index", ctypes.c_uint), ("op", ctypes.c_int), ("value", ctypes.c_uint64), ("unused", ctypes.c_uint64)]


def main(path, withheld, *command):
    with open(path) as file:
        profile = json.load(file)
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(ERRNO | profile["defaultErrnoRet"]))
    for rule in profile["syscalls"]:
        arguments = rule.get("args", [])
        assert rule["action"] == "SCMP_ACT_ALLOW" and all(argument["op"] == "SCMP_CMP_EQ" for argument in arguments)
        tests = (Comparison * len(arguments))(*((each["index"], EQUAL, each["value"]) for each in arguments))
        for name in rule["names"]:
            number = library.seccomp_syscall_resolve_name(name.encode())
            if name != withheld and number >= 0:
                assert library.seccomp_rule_add_array(context, ALLOW, number, len(tests), tests) == 0, name
    assert library.seccomp_load(context) == 0
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
