#include "policy/addresses.h"

void addresses_write(const struct addresses *addresses, cJSON *message)
{
    cJSON *list = cJSON_AddArrayToObject(message, "addresses");
    char text[ADDRESS_SIZE];

    for (size_t i = 0; i < addresses->count; i++) {
        address_format(&addresses->items[i], text);
        cJSON_AddItemToArray(list, cJSON_CreateString(text));
    }
}

struct addresses addresses_read(const cJSON *message)
{
    struct addresses addresses = {0};
    const cJSON *text;

    cJSON_ArrayForEach(text, json_get(message, "addresses"))
        if (addresses.count < ADDRESSES_MAX && cJSON_IsString(text))
            addresses.count += address_parse(text->valuestring, &addresses.items[addresses.count]);
    return addresses;
}
