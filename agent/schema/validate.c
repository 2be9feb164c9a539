/* Checks a value against a schema, as drafts 7 to 2020-12 agree on it. */
#define PCRE2_CODE_UNIT_WIDTH 8

#include <errno.h>
#include <math.h>
#include <pcre2.h>
#include <string.h>

#include "agent/schema/schema.h"
#include "agent/values.h"
#include "common/buffer.h"
#include "common/json_exact.h"

enum {
    DEPTH_MAX = 4 * JSON_DEPTH_MAX,
    STEPS_MAX = 20 * JSON_VALUES_MAX,
};

struct check {
    const cJSON *root;
    struct buffer place; /* Such as $.files[2].name */
    int depth, steps;
    struct error *err;
};

static bool fits(struct check *check, const cJSON *schema, const cJSON *value);

const cJSON *schema_resolve(const cJSON *root, const char *reference)
{
    if (!reference || (!text_equal(reference, "#") && !text_starts_with(reference, "#/")))
        return NULL;

    scoped_text path = text_copy(reference);
    char *rest = path;

    for (strsep(&rest, "/"); root && rest;) {
        char *name = strsep(&rest, "/");
        uint64_t index;

        for (char *tilde = name; (tilde = strchr(tilde, '~')) && tilde[1]; tilde++) {
            *tilde = tilde[1] == '1' ? '/' : '~';
            memmove(tilde + 1, tilde + 2, strlen(tilde + 1));
        }
        root = cJSON_IsArray(root) && text_to_number(name, INT32_MAX, &index)
                   ? cJSON_GetArrayItem(root, (int)index)
                   : json_get(root, name);
    }
    return root;
}

/* Records that the value breaks one keyword, and returns false. */
static bool breaks(struct check *check, const cJSON *keyword)
{
    scoped_text wanted = json_print(keyword);

    error_record(check->err, ERROR_AS_WRITTEN, EINVAL, "%.200s does not meet \"%s\": %.300s",
                 buffer_text(&check->place), keyword->string ? keyword->string : "schema", wanted);
    return false;
}

static bool is_of_type(const cJSON *value, const char *type)
{
    long double number;

    if (json_as_number(value, &number))
        return text_equal(type, "number") || (text_equal(type, "integer") && number == floorl(number));
    return text_equal(type, cJSON_IsObject(value)   ? "object"
                            : cJSON_IsArray(value)  ? "array"
                            : cJSON_IsString(value) ? "string"
                            : cJSON_IsBool(value)   ? "boolean"
                                                    : "null");
}

static pcre2_code *compile(const char *pattern)
{
    int fault;
    PCRE2_SIZE offset;

    return pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                         PCRE2_UTF | PCRE2_ALT_BSUX | PCRE2_DOLLAR_ENDONLY, &fault, &offset, NULL);
}

/* A pattern that does not compile matches everything, since no answer could mend it. */
static bool matches(const char *pattern, const char *text)
{
    pcre2_code *code = compile(pattern);
    pcre2_match_data *match = must_have(pcre2_match_data_create(1, NULL));
    const bool found =
        !code || pcre2_match(code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, match, NULL) >= 0;

    pcre2_match_data_free(match);
    pcre2_code_free(code);
    return found;
}

static long double size_of(const cJSON *value)
{
    size_t characters = 0;

    if (!cJSON_IsString(value))
        return cJSON_GetArraySize(value);
    for (const char *at = value->valuestring; *at; at++)
        characters += (*at & 0xc0) != 0x80;
    return characters;
}

static bool is_within_bound(const char *keyword, long double bound, const cJSON *value)
{
    const char *measured = cJSON_IsString(value)   ? "Length"
                           : cJSON_IsArray(value)  ? "Items"
                           : cJSON_IsObject(value) ? "Properties"
                                                   : NULL;
    long double number;

    if (measured && (text_starts_with(keyword, "min") || text_starts_with(keyword, "max")))
        return !text_equal(keyword + 3, measured) ||
               (keyword[1] == 'i' ? size_of(value) >= bound : size_of(value) <= bound);
    if (!json_as_number(value, &number))
        return true;
    if (text_equal(keyword, "multipleOf"))
        return fabsl(remainderl(number, bound)) <= fabsl(number) * 1e-18L;
    return text_equal(keyword, "minimum")            ? number >= bound
           : text_equal(keyword, "maximum")          ? number <= bound
           : text_equal(keyword, "exclusiveMinimum") ? number > bound
           : text_equal(keyword, "exclusiveMaximum") ? number < bound
                                                     : true;
}

static bool has_no_repeats(struct check *check, const cJSON *array)
{
    for (const cJSON *item = array->child; item; item = item->next)
        for (const cJSON *later = item->next; later; later = later->next)
            if (++check->steps > STEPS_MAX || json_same(item, later))
                return false;
    return true;
}

/* How many members of the keyword's list the value satisfies. */
static int count_met(struct check *check, const cJSON *keyword, const cJSON *value)
{
    const char *name = keyword->string;
    const cJSON *member;
    int count = 0;

    cJSON_ArrayForEach(member, keyword)
        count += text_equal(name, "type")   ? is_of_type(value, cJSON_GetStringValue(member))
                 : text_equal(name, "enum") ? json_same(member, value)
                 : text_equal(name, "required")
                     ? cJSON_IsString(member) && json_get(value, member->valuestring)
                     : fits(check, member, value);
    return count;
}

static bool contains_enough(struct check *check, const cJSON *schema, const cJSON *array)
{
    long double least, most, count = 0;
    const cJSON *item;

    cJSON_ArrayForEach(item, array)
        count += fits(check, json_get(schema, "contains"), item);
    return count >= (json_as_number(json_get(schema, "minContains"), &least) ? least : 1) &&
           (!json_as_number(json_get(schema, "maxContains"), &most) || count <= most);
}

/* Each member names a property, and the other names or the schema that an object with it must have. */
static bool meets_dependencies(struct check *check, const cJSON *keyword, const cJSON *object)
{
    const cJSON *needs, *name;

    cJSON_ArrayForEach(needs, keyword) {
        if (!json_get(object, needs->string))
            continue;
        if (!cJSON_IsArray(needs) && !fits(check, needs, object))
            return false;
        if (cJSON_IsArray(needs))
            cJSON_ArrayForEach(name, needs)
                if (cJSON_IsString(name) && !json_get(object, name->valuestring))
                    return false;
    }
    return true;
}

/* For the keywords that judge the value as a whole. */
static bool meets(struct check *check, const cJSON *schema, const cJSON *keyword, const cJSON *value)
{
    static const char *const dependencies[] = {"dependentRequired", "dependentSchemas", "dependencies", NULL};
    const char *name = keyword->string;
    long double bound;

    if (text_equal(name, "const"))
        return json_same(keyword, value);
    if (json_as_number(keyword, &bound))
        return is_within_bound(name, bound, value);
    if (text_equal(name, "type") && cJSON_IsString(keyword))
        return is_of_type(value, keyword->valuestring);
    if (text_equal(name, "type") || text_equal(name, "enum") || text_equal(name, "anyOf"))
        return count_met(check, keyword, value) > 0;
    if (text_equal(name, "oneOf"))
        return count_met(check, keyword, value) == 1;
    if (text_equal(name, "not"))
        return !fits(check, keyword, value);
    if (text_equal(name, "required") && cJSON_IsObject(value))
        return count_met(check, keyword, value) == cJSON_GetArraySize(keyword);
    if (text_equal(name, "pattern") && cJSON_IsString(keyword) && cJSON_IsString(value))
        return matches(keyword->valuestring, value->valuestring);
    if (text_equal(name, "contains") && cJSON_IsArray(value))
        return contains_enough(check, schema, value);
    if (text_is_one_of(name, dependencies) && cJSON_IsObject(keyword) && cJSON_IsObject(value))
        return meets_dependencies(check, keyword, value);
    if (text_equal(name, "uniqueItems") && cJSON_IsTrue(keyword) && cJSON_IsArray(value))
        return has_no_repeats(check, value);
    return true;
}

static bool property_fits(struct check *check, const cJSON *schema, const cJSON *property)
{
    const cJSON *own = json_get(json_get(schema, "properties"), property->string), *patterned;
    scoped_json name = cJSON_CreateString(property->string);
    bool is_additional = !own;

    cJSON_ArrayForEach(patterned, json_get(schema, "patternProperties")) {
        if (!patterned->string || !matches(patterned->string, property->string))
            continue;
        is_additional = false;
        if (!fits(check, patterned, property))
            return false;
    }
    return fits(check, json_get(schema, "propertyNames"), name) &&
           fits(check, is_additional ? json_get(schema, "additionalProperties") : own, property);
}

static bool members_fit(struct check *check, const cJSON *schema, const cJSON *value)
{
    const bool is_old_tuple = cJSON_IsArray(json_get(schema, "items"));
    const cJSON *tuple = json_get(schema, is_old_tuple ? "items" : "prefixItems");
    const cJSON *rest = json_get(schema, is_old_tuple ? "additionalItems" : "items");
    const cJSON *next = tuple ? tuple->child : NULL;
    const size_t length = check->place.length;
    bool all_fit = true;
    size_t index = 0;

    for (const cJSON *member = value->child; member && all_fit; member = member->next) {
        if (cJSON_IsObject(value))
            buffer_printf(&check->place, ".%s", member->string);
        else
            buffer_printf(&check->place, "[%zu]", index++);
        all_fit = cJSON_IsObject(value) ? property_fits(check, schema, member)
                                        : fits(check, next ? next : rest, member);
        next = next ? next->next : NULL;
        buffer_truncate(&check->place, length);
    }
    return all_fit;
}

static const cJSON *unevaluated_keyword(const cJSON *schema, const cJSON *value)
{
    return json_get(schema, cJSON_IsObject(value) ? "unevaluatedProperties" : "unevaluatedItems");
}

/* Whether the schema's own keywords speak of this member of the value. */
static bool evaluates(struct check *check, const cJSON *schema, const cJSON *member, int index)
{
    const cJSON *items = json_get(schema, "items"), *contains = json_get(schema, "contains"), *patterned;

    if (!member->string)
        return index < cJSON_GetArraySize(cJSON_IsArray(items) ? items : json_get(schema, "prefixItems")) ||
               (cJSON_IsArray(items) ? json_get(schema, "additionalItems") : items) ||
               (contains && fits(check, contains, member));
    cJSON_ArrayForEach(patterned, json_get(schema, "patternProperties"))
        if (patterned->string && matches(patterned->string, member->string))
            return true;
    return json_get(json_get(schema, "properties"), member->string) ||
           json_get(schema, "additionalProperties");
}

static void mark_evaluated(struct check *check, const cJSON *schema, const cJSON *value, bool *marks);

/* A part of a schema evaluates members only if the value fits that part. Returns whether it does. */
static bool mark_by_part(struct check *check, const cJSON *part, const cJSON *value, bool *marks)
{
    if (!fits(check, part, value))
        return false;
    if (cJSON_IsObject(part) && unevaluated_keyword(part, value))
        memset(marks, true, (size_t)cJSON_GetArraySize(value));
    else if (cJSON_IsObject(part))
        mark_evaluated(check, part, value, marks);
    return true;
}

static void mark_evaluated(struct check *check, const cJSON *schema, const cJSON *value, bool *marks)
{
    static const char *const combinations[] = {"allOf", "anyOf", "oneOf", NULL};
    const cJSON *condition = json_get(schema, "if"), *member;
    int index = 0;

    for (member = value->child; member; member = member->next, index++)
        marks[index] = marks[index] || evaluates(check, schema, member, index);
    for (const char *const *keyword = combinations; *keyword; keyword++)
        cJSON_ArrayForEach(member, json_get(schema, *keyword))
            mark_by_part(check, member, value, marks);
    cJSON_ArrayForEach(member, json_get(schema, "dependentSchemas"))
        if (member->string && json_get(value, member->string))
            mark_by_part(check, member, value, marks);
    if (condition)
        mark_by_part(check, json_get(schema, mark_by_part(check, condition, value, marks) ? "then" : "else"),
                     value, marks);
    mark_by_part(check, schema_resolve(check->root, json_text(schema, "$ref")), value, marks);
}

static bool unevaluated_members_fit(struct check *check, const cJSON *schema, const cJSON *value)
{
    const cJSON *keyword = unevaluated_keyword(schema, value);

    if (!keyword || !value->child)
        return true;

    bool *marks = must_allocate((size_t)cJSON_GetArraySize(value), sizeof *marks), all_fit = true;
    size_t index = 0;

    mark_evaluated(check, schema, value, marks);
    for (const cJSON *member = value->child; member && all_fit; member = member->next)
        all_fit = marks[index++] || fits(check, keyword, member);
    free(marks);
    return all_fit || breaks(check, keyword);
}

static bool fits_keywords(struct check *check, const cJSON *schema, const cJSON *value)
{
    const cJSON *keyword, *condition = json_get(schema, "if");

    cJSON_ArrayForEach(keyword, schema)
        if (!meets(check, schema, keyword, value))
            return breaks(check, keyword);
    cJSON_ArrayForEach(keyword, json_get(schema, "allOf"))
        if (!fits(check, keyword, value))
            return false;
    if (condition && !fits(check, json_get(schema, fits(check, condition, value) ? "then" : "else"), value))
        return false;
    return fits(check, schema_resolve(check->root, json_text(schema, "$ref")), value) &&
           members_fit(check, schema, value) && unevaluated_members_fit(check, schema, value);
}

static bool fits(struct check *check, const cJSON *schema, const cJSON *value)
{
    if (!cJSON_IsObject(schema))
        return !cJSON_IsFalse(schema) || breaks(check, schema);
    if (check->depth == DEPTH_MAX)
        check->steps = STEPS_MAX;
    if (++check->steps > STEPS_MAX)
        return false;
    check->depth++;

    const bool result = fits_keywords(check, schema, value);

    check->depth--;
    return result;
}

static int check_pattern(const char *pattern, struct error *err)
{
    pcre2_code *code = compile(pattern);

    if (!code)
        return error_say(err, EINVAL, "the pattern \"%.200s\" is not a regular expression", pattern);
    pcre2_code_free(code);
    return 0;
}

static int check_keyword(const cJSON *root, const cJSON *keyword, struct error *err)
{
    static const char *const data[] = {"const", "enum", "default", "example", "examples", NULL};
    static const char *const maps[] = {"properties",       "patternProperties", "$defs", "definitions",
                                       "dependentSchemas", "dependencies",      NULL};
    const char *name = keyword->string ? keyword->string : "", *text = cJSON_GetStringValue(keyword);
    const cJSON *member, *inner;

    if (text && (text_equal(name, "$dynamicRef") || text_equal(name, "$recursiveRef") ||
                 (text_equal(name, "$ref") && !schema_resolve(root, text))))
        return error_say(err, EINVAL,
                         "\"%s\": \"%.200s\" is not a place in it, as in \"$ref\": \"#/$defs/NAME\"", name,
                         text);
    if (text && text_equal(name, "pattern"))
        return check_pattern(text, err);
    if (text_is_one_of(name, data))
        return 0;
    cJSON_ArrayForEach(member, keyword) {
        if (text_equal(name, "patternProperties") && member->string && check_pattern(member->string, err) < 0)
            return error_result(err);
        if (!text_is_one_of(name, maps) && check_keyword(root, member, err) < 0)
            return error_result(err);
        if (text_is_one_of(name, maps))
            cJSON_ArrayForEach(inner, member)
                if (check_keyword(root, inner, err) < 0)
                    return error_result(err);
    }
    return 0;
}

int schema_check_usable(const cJSON *schema, struct error *err)
{
    return check_keyword(schema, schema, err);
}

int schema_validate(const cJSON *schema, const cJSON *value, struct error *err)
{
    struct check check = {.root = schema, .err = err};

    buffer_add(&check.place, "$");

    const bool result = fits(&check, schema, value);

    buffer_free(&check.place);
    if (check.steps > STEPS_MAX)
        return error_say(err, E2BIG, "the schema refers to itself without end, or takes too long to check");
    return result ? 0 : error_result(err);
}
