"""What the model APIs document that they refuse in a JSON Schema. Each function yields the objections."""
import re

COMBINATIONS = ("oneOf", "anyOf", "allOf")
UNENFORCED = ("oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
              "minLength", "maxLength", "maxItems", "uniqueItems", "patternProperties", "minProperties")
FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")


def within(schema):
    """The schema, and every schema inside it."""
    if not isinstance(schema, dict):
        return
    yield schema
    for key in ("properties", "$defs", "definitions"):
        for inner in schema.get(key, {}).values():
            yield from within(inner)
    for inner in (schema.get("items"), *(inner for key in COMBINATIONS for inner in schema.get(key, []))):
        yield from within(inner)


def tool_faults(api, schema):
    if schema.get("type") != "object":
        yield "it must have type object"
    for key in COMBINATIONS + (() if api == "anthropic" else ("enum", "not")):
        if key in schema:
            yield f"{key} is not supported at the top level"
    for key in schema.get("properties", {}):
        if api == "anthropic" and not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key):
            yield "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"
    for inner in within(schema):
        if not isinstance(inner.get("required", []), list) or isinstance(inner.get("items"), list):
            yield "it must match JSON Schema draft 2020-12"
        if api != "anthropic" and inner.get("type") == "array" and "items" not in inner:
            yield "array schema missing items"


def messages_output_faults(schema):
    for inner in within(schema):
        yield from (f"{key} is not supported" for key in UNENFORCED if key in inner)
        if inner.get("type") == "object" and inner.get("additionalProperties") is not False:
            yield "additionalProperties must be false"
        if "anyOf" in inner and {"type", "properties"} & set(inner):
            yield "anyOf can't stand beside type or properties"
        if inner.get("minItems", 0) > 1 or inner.get("format", "date") not in FORMATS:
            yield "that minItems or format is not supported"
        if inner.get("$ref") == "#" or not inner.get("$ref", "#").startswith("#"):
            yield "a recursive or external $ref is not supported"
