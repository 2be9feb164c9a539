#include "sandbox/tool/http/http.h"

CURL *http_open(const char *url)
{
    CURL *curl = must_have(curl_easy_init());
    const char *bundle = getenv("SSL_CERT_FILE");

    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_DEFAULT_PROTOCOL, "https");
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "postern/" POSTERN_VERSION);
    if (bundle)
        curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
    return curl;
}
