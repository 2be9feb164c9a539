#include "state/audit_redact.h"
#include "tests/support/lab.h"

#define R REDACTED

static const char *redacted(const char *text)
{
    cJSON *value = cJSON_CreateString(text);

    audit_redact(value);
    return value->valuestring;
}

static const char *const secrets[][2] = {
    {"git clone https://me:pw@example.com/a@b", "git clone https://" R "@example.com/a@b"},
    {"pip install -i https://t0ken@example.com", "pip install -i https://" R "@example.com"},
    {"psql postgres://u:p@s;s@db.test/x", "psql postgres://" R "@db.test/x"},
    {"curl -H 'Authorization: SSWS a b' a.test", "curl -H 'Authorization: " R "' a.test"},
    {"curl -H \"proxy-authorization:Basic dXM=\" a.test", "curl -H \"proxy-authorization:" R "\" a.test"},
    {"sh -c 'curl -H '\\''Authorization: Bearer x'\\'' a'",
     "sh -c 'curl -H '\\''Authorization: " R "'\\'' a'"},
    {"sh -c \"curl -H \\\"X-Api-Key:x\\\" a\"", "sh -c \"curl -H \\\"X-Api-Key:" R "\\\" a\""},
    {"curl -H 'Cookie: a=1; b=2' c=3", "curl -H 'Cookie: " R "; b=" R "' c=3"},
    {"use Bearer abc here", "use Bearer " R " here"},
    {"x --password=pw y", "x --password=" R " y"},
    {"x --api-key  k --token 't u' y", "x --api-key  " R " --token '" R "' y"},
    {"x '--password=a b' y", "x '--password=" R "' y"},
    {"x --password='a;b&c' y", "x --password='" R "' y"},
    {"x --password a\\ b y", "x --password " R " y"},
    {"sh -c 'x --password='\\''a b'\\'' y'", "sh -c 'x --password='\\''" R "'\\'' y'"},
    {"x --password='$AB!c' y", "x --password='" R "' y"},
    {"sh -c 'API_TOKEN=t make deploy'", "sh -c 'API_TOKEN=" R " make deploy'"},
    {"export AWS_SECRET_ACCESS_KEY=\"a/b\"; ls", "export AWS_SECRET_ACCESS_KEY=\"" R "\"; ls"},
    {"PGPASSWORD=p DB_PASS=q MYSQL_PWD=r x", "PGPASSWORD=" R " DB_PASS=" R " MYSQL_PWD=" R " x"},
    {"curl 'a.test/?access_token=t&page=2'", "curl 'a.test/?access_token=" R "&page=2'"},
    {"-d '{\"password\": \"a b\",\"n\":1}'", "-d '{\"password\": \"" R "\",\"n\":1}'"},
    {"password: p\nsecret = s\nname: n", "password: " R "\nsecret = " R "\nname: n"},
    {"curl -u me:pw --proxy-user a:b --user=c:d a.test",
     "curl -u " R " --proxy-user " R " --user=" R " a.test"},
    {"mysql -uroot -ppw db; mkdir -p a", "mysql -uroot -p" R " db; mkdir -p a"},
    {"docker login -p pw && mkdir -p a", "docker login -p " R " && mkdir -p a"},
    {"sshpass -p pw ssh -p 22 a", "sshpass -p " R " ssh -p 22 a"},
    {"aws configure set aws_secret_access_key k", "aws configure set aws_secret_access_key " R},
    {"npm config set //a.test/:_authToken=t", "npm config set //a.test/:_authToken=" R},
    {"echo ghp_0123456789abcdefghij | x", "echo " R " | x"},
    {"curl -s \\\n -u \\\n me:pw a.test", "curl -s \\\n -u \\\n " R " a.test"},
    {"curl -H 'a: b; c' -fsSLu me:pw a.test; sort -u a", "curl -H 'a: b; c' -fsSLu " R " a.test; sort -u a"},
    {"x --token\tt -storepass p --cookie c=d", "x --token\t" R " -storepass " R " --cookie " R},
    {"DB_PASSWORD_PROD=p API_KEY_2=k SSHPASS=s x", "DB_PASSWORD_PROD=" R " API_KEY_2=" R " SSHPASS=" R " x"},
    {"git clone https://me:a/b@example.com/a", "git clone https://" R "@example.com/a"},
    {"PASS=a\\&b KEY=\"a\\\"b\" TOKEN=$'a' x", "PASS=" R " KEY=\"" R "\" TOKEN=$'" R "' x"},
    {"TOKEN=${TOKEN:-t} x -passin pass:p", "TOKEN=" R " x -passin pass:" R},
    {"curl 'a.test/?key=k&page=2'", "curl 'a.test/?key=" R "&page=2'"},
    {"x hf_abcdefghijKLMNOPQRSTUV", "x " R},
    {"\"-----BEGIN PRIVATE KEY-----\\nab\\ncd\"", "\"-----BEGIN PRIVATE KEY-----" R "\""},
    {"-----BEGIN RSA PRIVATE KEY-----\nab+/\ncd==\n-----END RSA",
     "-----BEGIN RSA PRIVATE KEY-----\n" R " RSA"},
};

Test(redact, replaces_what_looks_like_a_secret_once)
{
    for (size_t i = 0; i < ARRAY_COUNT(secrets); i++) {
        cr_expect_str_eq(redacted(secrets[i][0]), secrets[i][1], "%s", redacted(secrets[i][0]));
        cr_expect_str_eq(redacted(secrets[i][1]), secrets[i][1], "again: %s", redacted(secrets[i][1]));
    }
}

Test(redact, leaves_the_rest)
{
    static const char *const plain[] = {
        "git clone ssh://git@example.com/a git@example.com:b",
        "x --max-tokens 5 --password-stdin a --token-file b --no-password c",
        "git push origin fix-token:main",
        "docker run -u 1000:1000 -p 80:80 a",
        "sort --key 2 a",
        "API_TOKEN=$OTHER x --token \"${T}\" --password --verbose",
        "npm i https://example.com/@scope/a",
        "passwd root; token == x; auth::check",
        "curl my-auth:443",
        "npm i http://a.test:4873/@scope/a http://[::1]/@a http://a.test:$PORT/@b",
        "MAX_TOKENS=5 TOKEN_FILE=a GIT_ASKPASS=b npm_config_python3_binary=c x",
        ""};

    for (size_t i = 0; i < ARRAY_COUNT(plain); i++)
        cr_expect_str_eq(redacted(plain[i]), plain[i], "%s", redacted(plain[i]));
}

Test(redact, hides_no_command)
{
    static const char *const scripts[] = {"TOKEN=$(wipe disk)",
                                          "TOKEN=\"a$(wipe disk)\"",
                                          "TOKEN=`wipe disk`",
                                          "TOKEN= wipe disk",
                                          "TOKEN='' wipe disk",
                                          "TOKEN=a;wipe disk",
                                          "TOKEN=a\\\\;wipe disk",
                                          "echo 'password='; wipe disk; echo 'x'",
                                          "echo 'password='x&&wipe disk; echo 'x'",
                                          "echo 'password='x\nwipe disk\n'x'",
                                          "echo Authorization: a; wipe disk",
                                          "echo cookie: a; A=1 wipe disk",
                                          "echo https://a; wipe disk @b",
                                          "x --token\nwipe disk"};

    for (size_t i = 0; i < ARRAY_COUNT(scripts); i++)
        assert_contains(redacted(scripts[i]), "wipe disk");
}

Test(redact, a_file_cannot_be_named_so_as_to_hide_another)
{
    const char *text = "{\"created\":[\"--token\",\"a\",\"password=b/c\"]}";
    cJSON *value;

    cr_assert_eq(json_parse(text, strlen(text), &value, &(struct error){0}), 0);
    audit_redact(value);
    cr_assert_str_eq(json_print(value), text);
}

Test(redact, reads_an_array_as_a_command_and_knows_values)
{
    const char *text = "{\"argv\":[\"x\",\"--password\",\"a b\",\"curl\",\"-u\",\"c\",\"d-sesame-1234-e\"],"
                       "\"arguments\":{\"api_key\":\"f\",\"n\":1},\"host\":\"sesame-1234.test\"}";
    cJSON *value;

    setenv("DEPLOY_TOKEN", "sesame-1234", true);
    cr_assert_eq(json_parse(text, strlen(text), &value, &(struct error){0}), 0);
    audit_redact(value);
    cr_assert_str_eq(json_print(value),
                     "{\"argv\":[\"x\",\"--password\",\"" R "\",\"curl\",\"-u\",\"" R "\",\"d-" R "-e\"],"
                     "\"arguments\":{\"api_key\":\"" R "\",\"n\":1},\"host\":\"sesame-1234.test\"}");
}

/* A scan that went back over the text would take hours for each of these. */
Test(redact, a_long_text_takes_one_pass, .timeout = 120)
{
    static const char *const pieces[] = {"token=",           "a://",    "token: ", "'",
                                         "Authorization:$",  "sk-1",    "a://b:c", "\\ a",
                                         "authorization:a&", "--token "};

    for (size_t i = 0; i < ARRAY_COUNT(pieces); i++) {
        struct buffer text = {0};

        while (text.length < 1024 * 1024)
            buffer_add(&text, pieces[i]);
        buffer_add(&text, " \nend");
        cr_assert(text_ends_with(redacted(text.data), "\nend"));
    }
}
