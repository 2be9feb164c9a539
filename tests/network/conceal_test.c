/* A credential never comes back. */
#include "netproxy/secrets/concealer.h"
#include "netproxy/secrets/swap.h"
#include "tests/network/world.h"

#define RUN "postern run --policy $LAB/policy.json -- "
#define SECRET "real/secret+0123"

static void enter(void)
{
    world_enter();
    world_start_servers();
    lab_setenv("SSL_CERT_FILE", lab_path("ca.pem"));
    lab_setenv("TOKEN", SECRET);
    lab_write(lab_path("policy.json"),
              "{\"network\": {\"allow\": [\"*.test:*\"]},"
              "\"credentials\": [{\"env\": \"TOKEN\", \"hosts\": [\"api.test:*\"]}]}");
    lab_write("get", "#!/bin/sh\nquery=$1; shift\n"
                     "curl -sS -H \"X-Key: $TOKEN\" \"$@\" \"https://api.test:8444/reflect?$query\"\n");
}

TestSuite(conceal, .init = enter, .fini = lab_leave);

Test(conceal, in_every_framing_and_coding)
{
    lab_write("try", "#!/bin/sh\nfor framing in length chunks close; do for coding in '' gzip deflate; do\n"
                     "for version in --http1.1 --http1.0; do\n"
                     "./get \"framing=$framing&coding=$coding&padding=100000\" --compressed $version |\n"
                     "grep -ac \"<$TOKEN>\"; done; done; done | uniq -c\n");
    lab_expect("     18 1\n", RUN "./try");
    lab_expect(SECRET "\n", "sort -u $LAB/keys");
}

Test(conceal, in_the_spellings_of_json_urls_and_base64_and_in_a_later_response)
{
    lab_write("try", "#!/bin/sh\nfor form in url json base64; do ./get form=$form; done\n"
                     "curl -sS https://api.test:8444/reflect\n");
    cr_assert_eq(count_in(lab_must(RUN "./try"), "postern-placeholder-"), 6);
}

Test(conceal, a_short_password_is_replaced_only_with_its_header)
{
    lab_write(
        "try",
        "#!/bin/sh\ncurl -sS -u me:$TOKEN https://api.test:8444/reflect |\n"
        "grep -cF \"$(printf me:$TOKEN | base64 -w0)\"\ncurl -sS -u me:$TOKEN https://api.test/hello\n");
    lab_expect("1\nhello\n", "TOKEN=hello " RUN "./try");
    lab_expect("Basic bWU6aGVsbG8=\n", "cat $LAB/keys");
}

Test(conceal, a_body_without_one_arrives_byte_for_byte_with_its_length)
{
    lab_write("try", "#!/bin/sh\nfor padding in 10 3000000; do for coding in '' gzip; do\n"
                     "./get \"form=none&padding=$padding&coding=$coding\" -D head | sha256sum | cut -c-64\n"
                     "grep -q Content-Length head || exit; done; done\n");

    const char *digests = lab_must(RUN "./try");

    cr_assert_eq(count_in(digests, "\n"), 4);
    lab_expect(digests, "cat $LAB/sent");
}

Test(conceal, a_large_body_keeps_its_length_or_is_cut_off)
{
    lab_expect("<postern-placehol>\n", RUN "./get padding=3000000 | tail -c 19");

    const struct outcome outcome = lab_sh(RUN "./get 'padding=3000000&coding=gzip' --compressed -o out");

    cr_assert_neq(outcome.status, 0);
    assert_contains(outcome.err, "repeats a credential");
    cr_assert_eq(lab_sh("grep -a real/ out").status, 1);
}

Test(conceal, a_coding_that_cannot_be_searched_is_not_offered_and_not_passed_on)
{
    assert_contains(lab_must(RUN "./get '' -i -H 'Accept-Encoding: br, GZIP;q=0.5, zstd, *'"),
                    "X-Accepted: gzip;q=0.5\r");
    assert_contains(lab_must(RUN "./get coding=br"), "can't be searched for credentials");
    assert_lacks(lab_sh(RUN "./get coding=x-gzip").out, "real");
}

Test(conceal, in_websocket_messages)
{
    assert_text(
        run_python(
            "--policy $LAB/policy.json",
            "import ssl\n"
            "peer = ssl.create_default_context().wrap_socket(tunnel('connect', 'api.test', 8444),\n"
            "                                                server_hostname='api.test')\n"
            "token = os.environ['TOKEN']\n"
            "peer.sendall(f'GET /frames HTTP/1.1\\r\\nHost: api.test\\r\\nConnection: Upgrade\\r\\n'\n"
            "             f'Upgrade: websocket\\r\\nSec-WebSocket-Extensions: permessage-deflate\\r\\n'\n"
            "             f'Authorization: Bearer {token}\\r\\n\\r\\n'.encode())\n"
            "stream, message = peer.makefile('rb'), ''\n"
            "while stream.readline().strip():\n"
            "    pass\n"
            "while message != 'None':\n"
            "    first, length = stream.read(2)\n"
            "    payload = stream.read(length).decode()\n"
            "    if first == 0x89:\n"
            "        print('ping', payload)\n"
            "        continue\n"
            "    message = ('' if first & 15 else message) + payload\n"
            "    if first & 0x80:\n"
            "        print(message.replace(token, 'TOKEN'))")
            .out,
        "Bearer TOKEN\nping Bearer postern-placehol\nBearer TOKEN\n\nNone\n");
}

Test(conceal, a_workspace_keeps_its_placeholders)
{
    const char *first = lab_must(RUN "printenv TOKEN");

    lab_expect(first, "TOKEN=changed-outside " RUN "printenv TOKEN");
    cr_assert_str_neq(lab_must("git init -q ../other && cd ../other && " RUN "printenv TOKEN"), first);
}

static void prepare(struct concealer *concealer)
{
    static const char list[] = "[{\"value\": \"" SECRET "\", \"placeholder\": \"P\"}]";
    scoped_json credentials = NULL;

    cr_assert_eq(json_parse(list, strlen(list), &credentials, &(struct error){0}), 0);
    concealer_add_credentials(concealer, credentials);
}

Test(concealer, gives_the_same_however_a_stream_is_split)
{
    SCOPED(concealer_free) struct concealer concealer = {0};
    scoped_text text = text_format("real/" SECRET SECRET " %0600d" SECRET "%0600dreal/secret", 1, 2);
    scoped_text expected = text_format("real/PP %0600dP%0600dreal/secret", 1, 2);

    prepare(&concealer);
    for (size_t step = 1; step < 700; step++) {
        scoped_buffer out = {0};

        for (size_t at = 0; at < strlen(text); at += step)
            concealer_feed(&concealer, text + at, strnlen(text + at, step), &out);
        concealer_finish(&concealer, &out);
        assert_text(out.data, expected);
    }
}

Test(concealer, knows_how_common_libraries_escape_a_secret)
{
    SCOPED(concealer_free) struct concealer concealer = {0};

    prepare(&concealer);
    assert_text(concealer_apply(&concealer,
                                "real%2Fsecret%2B0123 real%2fsecret%2b0123 real/secret%2B0123 "
                                "real/secret\\u002B0123 real/secret&#43;0123 real&#x2F;secret+0123"),
                "P P P P P P");
}

Test(concealer, finds_a_secret_in_lower_case_and_a_signature_without_its_claims)
{
    SCOPED(concealer_free) struct concealer concealer = {0};

    concealer_add_credentials(
        &concealer, cJSON_Parse("[{\"value\": \"eyJh.eyJc.Real-Signature\", \"placeholder\": \"P\"}]"));
    assert_text(concealer_apply(&concealer, "eyJh.eyJc.Real-Signature Real-Signature real-signature"),
                "eyJh.eyJc.P P P");
}

Test(concealer, a_clients_text_after_a_secret_cannot_uncover_the_next_copy)
{
    SCOPED(concealer_free) struct concealer concealer = {0};
    const char pair[] = "me:" SECRET " r";

    prepare(&concealer);
    concealer_add_header(&concealer, text_format("Basic %s", base64_print(pair, strlen(pair))),
                         text_format("Basic %s", base64_print("me:P r", strlen("me:P r"))));
    assert_text(concealer_apply(&concealer, "me:" SECRET " " SECRET), "me:P P");
}

Test(concealer, holds_a_right_guess_back_no_longer_than_a_wrong_one)
{
    static const char *const guesses[] = {"a real/secret", "a wrong/guess"};

    for (size_t i = 0; i < ARRAY_COUNT(guesses); i++) {
        SCOPED(concealer_free) struct concealer concealer = {0};
        scoped_buffer out = {0};

        prepare(&concealer);
        concealer_feed(&concealer, guesses[i], strlen(guesses[i]), &out);
        assert_text(out.data, "a ");
    }
}
