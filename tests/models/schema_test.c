#include <errno.h>

#include "agent/schema/schema.h"
#include "common/json_exact.h"
#include "tests/models/rig.h"

static cJSON *exact(const char *text)
{
    scoped_text json = quoted(text);
    cJSON *value = NULL;
    struct error err;

    cr_assert_eq(json_parse_exact(json_parse, json, strlen(json), &value, &err), 0, "%s: %s", text, err.text);
    return value;
}

Test(schema, numbers_keep_every_digit)
{
    static const char text[] = "{\"1e5\":\"2.50\\\"\",\"a\":[9007199254740993,-0.10,1e400,7,true,"
                               "1234567890123456789012345678901234567890123456789012345678901234567890]}";
    scoped_json value = NULL;
    scoped_json outline = NULL;
    struct error err;

    cr_assert_eq(json_parse_exact(json_parse, text, strlen(text), &value, &err), 0);
    cr_assert_str_eq(json_print(value), text);
    cr_assert_eq(json_parse_outline(text, strlen(text), 1, &outline, &err), 0);
    cr_assert_str_eq(json_print(outline), "{\"1e5\":\"2.50\\\"\",\"a\":[]}");
    cr_assert_str_eq(json_print(exact("[01.50, 2.]")), "[1.5,2]");
}

Test(schema, each_keyword_passes_one_value_and_stops_another)
{
    static const char *const rows[][3] = {
        {"{'type':'integer'}", "2.0", "2.5"},
        {"{'type':['string','null']}", "null", "0"},
        {"{'enum':[1,'a']}", "1.0", "'b'"},
        {"{'const':{'a':[1]}}", "{'a':[1]}", "{'a':[2]}"},
        {"{'maximum':9007199254740992}", "9007199254740992", "9007199254740993"},
        {"{'exclusiveMinimum':0}", "0.1", "0"},
        {"{'multipleOf':0.01}", "19.99", "19.995"},
        {"{'maxLength':2,'minItems':9}", "'éé'", "'abc'"},
        {"{'pattern':'^\\\\d{2}$'}", "'42'", "'42\\n'"},
        {"{'minItems':1,'uniqueItems':true}", "[1,2]", "[1,1.0]"},
        {"{'prefixItems':[{'type':'string'}],'items':false}", "['a']", "['a',1]"},
        {"{'items':[{'type':'string'}]}", "['a',1]", "[1]"},
        {"{'contains':{'const':1}}", "[0,1]", "[0]"},
        {"{'required':['a']}", "{'a':null}", "{'b':1}"},
        {"{'patternProperties':{'^x':{}},'additionalProperties':false}", "{'x1':1}", "{'y':1}"},
        {"{'propertyNames':{'maxLength':1},'maxProperties':1}", "{'a':1}", "{'ab':1}"},
        {"{'oneOf':[{'minimum':0},{'maximum':5}]}", "9", "3"},
        {"{'allOf':[{'not':{'const':1}},{'anyOf':[{'type':'number'}]}]}", "2", "1"},
        {"{'if':{'type':'string'},'then':{'minLength':2},'else':{'type':'null'}}", "null", "'a'"},
        {"{'$ref':'#/$defs/a~1b','$defs':{'a/b':{'type':'array','items':{'$ref':'#'}}}}", "[[]]", "[[1]]"},
        {"{'contains':{'const':1},'minContains':2}", "[1,0,1]", "[1,0]"},
        {"{'contains':{'const':1},'minContains':0,'maxContains':1}", "[0]", "[1,1]"},
        {"{'dependentRequired':{'a':['b'],'c':['d']}}", "{'a':1,'b':1}", "{'a':1}"},
        {"{'dependentSchemas':{'a':{'maxProperties':1}}}", "{'b':1,'c':1}", "{'a':1,'c':1}"},
        {"{'dependencies':{'a':['b'],'b':{'required':['c']}}}", "{'b':1,'c':1}", "{'a':1,'b':1}"},
        {"{'allOf':[{'properties':{'a':{}}}],'unevaluatedProperties':false}", "{'a':1}", "{'a':1,'b':1}"},
        {"{'anyOf':[{'properties':{'a':{'const':1}}},{}],'unevaluatedProperties':false}", "{'a':1}",
         "{'a':2}"},
        {"{'if':{'required':['a']},'then':{'patternProperties':{'.':{}}},'unevaluatedProperties':false}",
         "{'a':1,'b':1}", "{'b':1}"},
        {"{'$ref':'#/$defs/a','$defs':{'a':{'prefixItems':[{}]}},'unevaluatedItems':false}", "[1]", "[1,2]"},
        {"{'contains':{'const':1},'unevaluatedItems':{'type':'string'}}", "['a',1]", "[2,1]"},
    };
    struct error err;

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        cr_assert_eq(schema_validate(exact(rows[i][0]), exact(rows[i][1]), &err), 0, "%s", err.text);
        cr_assert_eq(schema_validate(exact(rows[i][0]), exact(rows[i][2]), &err), -EINVAL, "%s", rows[i][0]);
    }
    schema_validate(exact("{'properties':{'a':{'items':{'minimum':2}}}}"), exact("{'a':[2,1]}"), &err);
    cr_assert_str_eq(err.text, "$.a[1] does not meet \"minimum\": 2");
    cr_assert_eq(schema_validate(exact("{'anyOf':[{'$ref':'#'},{'$ref':'#'}]}"), exact("1"), &err), -E2BIG);
}

Test(schema, one_that_cannot_be_checked_is_refused)
{
    static const char *const refused[] = {
        "{'properties':{'a':{'$ref':'other.json'}}}",
        "{'anyOf':[{'$ref':'#/$defs/absent'}]}",
        "{'items':{'$dynamicRef':'#node'}}",
        "{'properties':{'const':{'pattern':'('}}}",
        "{'patternProperties':{'(':{}}}",
    };
    struct error err;

    for (size_t i = 0; i < ARRAY_COUNT(refused); i++)
        cr_assert_eq(schema_check_usable(exact(refused[i]), &err), -EINVAL, "%s", refused[i]);
    cr_assert_eq(schema_check_usable(
                     exact("{'properties':{'$ref':{'const':{'$ref':'x'}},'pattern':{'$ref':'#'}}}"), &err),
                 0, "%s", err.text);
}

Test(schema, messages_gets_what_it_can_enforce_or_nothing)
{
    static const char *const inexpressible[] = {
        "{'type':'object'}",
        "{'type':'object','properties':{'a':{}}}",
        "{'type':'object','properties':{'a':{'type':'null'}},'additionalProperties':{'type':'string'}}",
        "{'type':'object','properties':{'a':{'$ref':'#'}}}",
    };

    assert_json(
        schema_for_messages(exact("{'type':'object','$defs':{'n':{'type':'integer','minimum':1}},"
                                  "'properties':{'a':{'oneOf':[{'$ref':'#/$defs/n'},{'const':'x'}]}}}")),
        "{'type':'object','additionalProperties':false,"
        "'properties':{'a':{'anyOf':[{'type':'integer'},{'const':'x'}]}}}");
    for (size_t i = 0; i < ARRAY_COUNT(inexpressible); i++)
        cr_assert_null(schema_for_messages(exact(inexpressible[i])), "%s", inexpressible[i]);
}

Test(schema, alternatives_at_the_top_of_a_tool_are_merged_and_quoted)
{
    scoped_json tool = cJSON_CreateObject();

    schema_set_parameters(tool, exact("{'oneOf':[{'properties':{'k':{'const':1},'a':{'type':'array'}}},"
                                      "{'properties':{'k':{'const':2}},'required':['k']}]}"));
    assert_json(json_get(tool, "parameters"),
                "{'type':'object','properties':{'k':{'anyOf':[{'const':1},{'const':2}]},"
                "'a':{'type':'array','items':{}}}}");
    assert_contains(json_text(tool, "description"), "{\"oneOf\":");
}
