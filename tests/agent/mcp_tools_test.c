/* A server's tools never make a request invalid, whatever their schemas or their number. */
#include "tests/agent/support.h"

TestSuite(mcp_tools, .init = lab_enter, .fini = agent_lab_leave);

/* A server with these tools, in Python, which answers a call with its request as text and as data. */
static void serve_tools(const char *tools)
{
    lab_write("server.py",
              text_format("import json, sys\n"
                          "for line in sys.stdin:\n"
                          "    request = json.loads(line)\n"
                          "    result = {'protocolVersion': '2025-11-25', 'tools': %s,\n"
                          "              'content': [{'type': 'text', 'text': line}],\n"
                          "              'structuredContent': {'big': 2 ** 64 + 1}}\n"
                          "    print(json.dumps(dict(request, method=None, result=result)), flush=True)\n",
                          tools));
    write_policy("{\"agent\": {\"mcp_servers\": {\"s\": {\"command\": [\"python3\", \"server.py\"]}}}}");
}

ApiTest(mcp_tools, odd_schemas_are_adapted_and_numbers_keep_their_digits)
{
    serve_tools(
        "[{'name': f't{n}', 'inputSchema': schema} for n, schema in enumerate(["
        "{'anyOf': [{'properties': {'n': {}}}, {'required': ['m']}]}, {'not': {}, 'enum': [{}]}, None,"
        "{'properties': {'filter[a]': {}}}, {'properties': {'a': {'type': 'array', 'required': True}}},"
        "{'properties': {'a': {'items': [{}]}}}, {'$ref': '#/$defs/a', '$defs': {'a': {'$ref': '#'}}}])]");
    script(
        "[{'round': 0, 'tools': 'mcp__s__t6', 'calls': [call('mcp__s__t0', n=2 ** 53 + 1)]}, {'text': 'Done.'}]");
    assert_contains(lab_sh("postern agent --json %s go", model_flags(api)).out,
                    "\"arguments\":\"{\\\"n\\\":9007199254740993}");
    cr_assert_eq(count_in(text_seen(1), "9007199254740993"), 2);
    assert_contains(text_seen(1), "{\"big\":18446744073709551617}");
}

Test(mcp_tools, too_many_are_found_and_called_by_name)
{
    serve_tools("[{'name': f't{n}', 'description': 'Feeds the cat' if n == 1500 else 'Idles',"
                " 'inputSchema': {'properties': {f'food{n}': {}}}} for n in range(2000)]");
    script("[{'system': 'You are agent', 'round': 0, 'calls': [call('mcp__s__t7')]},"
           " {'system': 'You are agent', 'last': 't7', 'text': 'Kid-done'},"
           " {'round': 0, 'calls': [call('find_tools', query='CAT')]},"
           " {'last': 'food1500', 'round': 1, 'calls': [spawn('kid', 'Try one'),"
           "   call('call_tool', name='mcp__s__t1500', arguments={'food1500': 2 ** 53 + 1}),"
           "   call('call_tool', name='shell', arguments={'command': 'touch ran'})]},"
           " {'lacks': 'Kid-done', 'calls': [wait()]}, {'text': 'Done.'}]");
    lab_expect("Done.\n", "postern agent %s go", model_flags("chat"));
    assert_contains(text_of(last_request_of("root")),
                    "\"name\":\"t1500\",\"arguments\":{\"food1500\":9007199254740993}");
    assert_contains(json_print(lab_audit("call.start")), "mcp__s__t1500");
    cr_assert_not(lab_exists("ran"));
}
