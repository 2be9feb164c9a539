/* fetch goes through the call's proxy like any other program, so each redirect is decided anew. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "sandbox/tool/http/http.h"

enum {
    BODY_MAX = 8 * 1024 * 1024,
    REDIRECTS_MAX = 10,
};

static bool is_token(const char *text)
{
    return *text &&
           !text[strspn(text,
                        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~")];
}

static size_t keep_body(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *body = context;

    buffer_append(body, bytes, size * count);
    return body->length > BODY_MAX ? 0 : size * count;
}

static int list_headers(const cJSON *headers, struct curl_slist **list, struct error *err)
{
    const cJSON *header;

    cJSON_ArrayForEach(header, headers) {
        if (!is_token(header->string) || !cJSON_IsString(header) || strpbrk(header->valuestring, "\r\n"))
            return error_say(err, EINVAL, "the header \"%s\" needs a plain name, and one line of text",
                             header->string);

        scoped_text line = text_format("%s: %s", header->string, header->valuestring);

        *list = must_have(curl_slist_append(*list, line));
    }
    return 0;
}

static int set_method(CURL *curl, const cJSON *arguments, struct error *err)
{
    const char *body = json_text(arguments, "body");
    const char *named = json_text_or(arguments, "method", ""); /* Some models fill in every argument. */
    scoped_text method = text_copy(*named ? named : body && *body ? "POST" : "GET");

    if (!is_token(method))
        return error_say(err, EINVAL, "\"%s\" is not an HTTP method", method);
    for (char *letter = method; *letter; letter++)
        *letter = (char)(*letter >= 'a' && *letter <= 'z' ? *letter - 'a' + 'A' : *letter);
    if (text_equal(method, "GET") && body && !*body)
        body = NULL;
    if (body || text_equal(method, "POST"))
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body ? body : "");
    if (text_equal(method, "HEAD"))
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    else if (!text_equal(method, "POST") && (body || !text_equal(method, "GET")))
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    return 0;
}

static int show_response(CURL *curl, const struct buffer *body, struct error *err)
{
    const char *url = NULL, *type = NULL;
    long status = 0, redirects = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_EFFECTIVE_URL, &url);
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &redirects);
    printf("HTTP %ld\n", status);
    if (redirects > 0)
        printf("Redirected to: %s\n", url);
    if (type)
        printf("Content-Type: %s\n", type);
    if (strlen(buffer_text(body)) < body->length)
        printf("\n[%zu bytes that are not text; save them with curl in a shell.]\n", body->length);
    else
        printf("\n%s%s", buffer_text(body), text_ends_with(buffer_text(body), "\n") ? "" : "\n");
    if (body->length > BODY_MAX)
        printf("[The download was stopped at the limit of 8 MiB.]\n");
    return status < 400 ? 0 : error_say(err, EPROTO, "the answer was HTTP %ld", status);
}

static int transfer(CURL *curl, struct curl_slist *headers, struct error *err)
{
    char cause[CURL_ERROR_SIZE] = "";
    scoped_buffer body = {0};

    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)REDIRECTS_MAX);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);

    const CURLcode code = curl_easy_perform(curl);

    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    if (code != CURLE_OK && body.length <= BODY_MAX)
        return error_say(err, EIO, "%s", *cause ? cause : curl_easy_strerror(code));
    return show_response(curl, &body, err);
}

int tool_fetch(const cJSON *arguments, struct error *err)
{
    CURL *curl = http_open(json_text_or(arguments, "url", ""));
    struct curl_slist *headers = NULL;
    const bool fetched = list_headers(json_get(arguments, "headers"), &headers, err) == 0 &&
                         set_method(curl, arguments, err) == 0 && transfer(curl, headers, err) == 0;

    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return fetched ? 0 : error_result(err);
}
