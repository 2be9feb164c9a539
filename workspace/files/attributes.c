#include "workspace/files/attributes.h"

#include <endian.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "workspace/files/content.h"
#include "workspace/files/paths.h"

bool attribute_is_portable(const char *name)
{
    return !text_starts_with(name, "security.") && !strstr(name, ".overlay.");
}

static void add_hex(struct buffer *into, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        buffer_printf(into, "%02x", (unsigned char)bytes[i]);
}

static void add_bytes(struct buffer *into, const char *hex)
{
    for (size_t i = 0, length = strcspn(hex, "= "); i + 1 < length; i += 2)
        buffer_append(into, &(char){(char)strtoul((char[]){hex[i], hex[i + 1], '\0'}, NULL, 16)}, 1);
}

static bool names_strangers(const char *name, const char *list, ssize_t size)
{
    struct posix_acl_xattr_entry entry;

    for (ssize_t at = sizeof(struct posix_acl_xattr_header);
         text_starts_with(name, "system.posix_acl_") && at + (ssize_t)sizeof entry <= size;
         at += sizeof entry) {
        memcpy(&entry, list + at, sizeof entry);
        if (le16toh(entry.e_tag) & (ACL_USER | ACL_GROUP) && entry.e_id == (uint32_t)ACL_UNDEFINED_ID)
            return true;
    }
    return false;
}

bool attributes_name_strangers(int file)
{
    static const char name[] = "system.posix_acl_access";
    static char list[XATTR_SIZE_MAX];

    return names_strangers(name, list, getxattr(handle_path(file).text, name, list, sizeof list));
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *attributes_read(int file)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    const struct handle_path path = handle_path(file);
    ssize_t length = listxattr(path.text, NULL, 0); /* Most have none, and then the kernel needs no buffer. */
    scoped_strings sorted = {0};
    scoped_buffer text = {0};

    if (length < 0 || (length > 0 && (length = listxattr(path.text, names, sizeof names)) < 0))
        return NULL;
    for (const char *name = names; name < names + length; name += strlen(name) + 1)
        if (attribute_is_portable(name))
            strings_add(&sorted, name);
    if (sorted.count > 1)
        qsort(sorted.items, sorted.count, sizeof *sorted.items, by_text);
    for (size_t i = 0; i < sorted.count; i++) {
        const ssize_t size = getxattr(path.text, sorted.items[i], value, sizeof value);

        if (size < 0)
            return NULL;
        if (names_strangers(sorted.items[i], value, size))
            continue;
        buffer_add(&text, " ");
        add_hex(&text, sorted.items[i], strlen(sorted.items[i]));
        buffer_add(&text, "=");
        add_hex(&text, value, (size_t)size);
        buffer_add(&text, " ");
    }
    return text_copy(buffer_text(&text));
}

/* `key` is " NAME=". Returns NULL if there is no such attribute. */
static char *value_in(const char *attributes, const char *key)
{
    const char *found = strstr(attributes, key);

    return found ? text_copy_part(found + strlen(key), strcspn(found + strlen(key), " ")) : NULL;
}

static void change_one(int file, const char *key, const char *live, const char *from, const char *to)
{
    scoped_text now = value_in(live, key);
    scoped_text expected = value_in(from, key);
    scoped_text wanted = value_in(to, key);
    scoped_buffer name = {0};
    scoped_buffer value = {0};

    if (!text_equal(now, expected) || text_equal(now, wanted))
        return;
    add_bytes(&name, key + 1);
    add_bytes(&value, wanted ? wanted : "");
    if (wanted)
        setxattr(handle_path(file).text, buffer_text(&name), buffer_text(&value), value.length, 0);
    else
        removexattr(handle_path(file).text, buffer_text(&name));
}

/* It takes the owner's permissions, which an access list among the attributes may take away again. */
void attributes_change(int file, const char *from, const char *to)
{
    const struct handle_path path = handle_path(file);
    scoped_text live = attributes_read(file);
    struct stat status;

    if (!live || text_equal(live, to) || fstat(file, &status) < 0)
        return;

    scoped_text all = text_format("%s%s", live, to);

    for (char *rest = all, *word; (word = strsep(&rest, " "));) {
        scoped_text key = text_format(" %.*s=", (int)strcspn(word, "="), word);

        if (*word && faccessat(AT_FDCWD, path.text, W_OK, AT_EACCESS) < 0)
            chmod(path.text, (status.st_mode & ALLPERMS) | S_IWUSR);
        if (*word)
            change_one(file, key, live, from ? from : live, to);
    }
    chmod(path.text, status.st_mode & ALLPERMS);
}
