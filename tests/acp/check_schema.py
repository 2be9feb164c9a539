#!/usr/bin/python3
"""usage: check_schema.py SCHEMA DIALOG

Holds each message of an agent's to the ACP SDK's schema. In DIALOG, a line from the client begins with "> " and
one from the agent with "< ". The schema's root accepts any result and any method, as extensions, so each message
is checked against the definition for its own method.
"""
import json
import sys

import jsonschema

DEFINITIONS = json.load(open(sys.argv[1]))["$defs"]


def definition(method, is_result):
    return next(name for name, schema in DEFINITIONS.items()
                if schema.get("x-method") == method and name.endswith("Response") == is_result)


def check(value, name):
    jsonschema.Draft202012Validator({"$defs": DEFINITIONS, "$ref": "#/$defs/" + name}).validate(value)


asked = {}
checked = 0
for line in open(sys.argv[2]):
    message = json.loads(line[2:])
    if line.startswith(">"):
        if "method" in message:
            asked[message.get("id")] = message["method"]
        continue
    assert message["jsonrpc"] == "2.0", line
    if "method" in message:
        check(message["params"], definition(message["method"], False))
    elif "error" in message:
        check(message["error"], "Error")
    else:
        check(message["result"], definition(asked[message["id"]], True))
    checked += 1
print(checked)
