#include "workspace/write/vouch.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/git/library.h"
#include "workspace/git/repository.h"

#define HEADING "postern-commits 1\n"

enum {
    OWNER_USER = 'u',
    OWNER_SANDBOX = 's',
    LINE_LENGTH = 2 + GIT_OID_HEXSZ, /* The owner, a space and the commit. */
    COMMITS_MAX = 200000,            /* In a longer history, nothing is vouched for. */
};

struct commit {
    git_oid id;
    git_oid *parents;
    unsigned parent_count;
    bool exists;
    char owner;
    unsigned visit;
};

struct graph {
    git_odb *objects;
    git_repository *repository;
    struct map commits;
    size_t lines_taken;
    unsigned visit;
};

/* ---- The notes */

static int read_notes(struct vouching *vouching)
{
    scoped_fd fd = or_errno(openat(vouching->store->shared, COMMITS_FILE, O_RDONLY | O_CLOEXEC));
    const size_t known = vouching->lines.length;
    int result = fd < 0 ? fd : or_errno(lseek(fd, (off_t)known, SEEK_SET) < 0 ? -1 : 0);

    if (result == -ENOENT)
        return 0;
    if (result < 0 || (result = fd_read_all(fd, SIZE_MAX, &vouching->lines)) < 0)
        return result;
    if (vouching->lines.length && !text_starts_with(vouching->lines.data, HEADING))
        return -ENOTSUP;
    for (const char *line = buffer_text(&vouching->lines) + known, *end; (end = strchr(line, '\n'));
         line = end + 1)
        if (end - line == LINE_LENGTH)
            map_store(&vouching->noted, line + 2, GIT_OID_HEXSZ, "");
    return 0;
}

static char *describe_start(const struct buffer *lines, size_t length)
{
    char digest[DIGEST_SIZE];

    digest_hex(buffer_text(lines), length, digest);
    return text_format("%zu %s", length, digest);
}

/* The notes are read last, because another broker may be adding to them. */
static bool has_lost_notes(struct vouching *vouching)
{
    scoped_text seen = link_target(vouching->store->folder, COMMITS_SEEN);
    const size_t length = seen ? strtoull(seen, NULL, 10) : 0;
    scoped_text now = seen && read_notes(vouching) == 0 && length <= vouching->lines.length
                          ? describe_start(&vouching->lines, length)
                          : NULL;

    return seen && !text_equal(seen, now);
}

/* The notes reach the disk first, or a power cut could leave the branch moved and its note lost. */
static int remember_notes(struct vouching *vouching)
{
    static const char draft[] = COMMITS_SEEN ".new";
    const int folder = vouching->store->folder;
    scoped_text before = link_target(folder, COMMITS_SEEN);
    const int result = read_notes(vouching);

    if (result < 0 || has_lost_notes(vouching))
        return result;

    scoped_text seen = describe_start(&vouching->lines, vouching->lines.length);

    if (text_equal(before, seen))
        return 0;

    scoped_fd notes = openat(vouching->store->shared, COMMITS_FILE, O_RDONLY | O_CLOEXEC);

    unlinkat(folder, draft, 0);
    if (notes < 0 || fsync(notes) < 0 || symlinkat(seen, folder, draft) < 0)
        return -errno;
    return or_errno(renameat(folder, draft, folder, COMMITS_SEEN));
}

static int note(struct vouching *vouching, char owner, const struct strings *tips)
{
    scoped_buffer lines = {0};
    int result = tips->count ? read_notes(vouching) : 0;

    for (size_t i = 0; i < tips->count; i++)
        if (!map_get(&vouching->noted, tips->items[i]))
            buffer_printf(&lines, "%s%c %s\n", lines.length || vouching->lines.length ? "" : HEADING, owner,
                          tips->items[i]);
    if (result < 0 || lines.length == 0)
        return result;

    scoped_fd fd = or_errno(
        openat(vouching->store->shared, COMMITS_FILE, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));

    adopt_owner(vouching->store->shared, COMMITS_FILE);
    /* A full disk may have cut the last line short. */
    if (fd >= 0 && vouching->lines.length && !text_ends_with(vouching->lines.data, "\n"))
        result = fd_write_all(fd, "\n", 1);
    return fd < 0 ? fd : result < 0 ? result : fd_write_all(fd, lines.data, lines.length);
}

static struct strings *tips_of(struct vouching *vouching, const char *common_folder)
{
    struct strings *tips = map_get(&vouching->tips, common_folder);

    if (!tips) {
        tips = NEW(struct strings);
        git_branches_read(&vouching->store->roots, common_folder, tips);
        map_put(&vouching->tips, common_folder, tips);
    }
    return tips;
}

int vouching_note_own(struct vouching *vouching, const char *git_folder)
{
    return note(vouching, OWNER_USER, tips_of(vouching, git_folder));
}

/* Only in a whole git folder has every branch been judged, and so noted if a sandbox wrote it. */
static char *common_folder_above(const struct roots *roots, const char *path, char **ret_checkout)
{
    scoped_text folder = git_folder_above(roots, path, ret_checkout);
    scoped_text common =
        folder && git_folder_is_whole(roots, folder, NULL) ? git_common_folder(roots, folder) : NULL;

    return common && git_folder_is_whole(roots, common, NULL) ? TAKE(common) : NULL;
}

/* A clone or a push copies the user's commits to another repository, and they must stay the user's. */
static int note_own_in_roots(struct vouching *vouching)
{
    const struct roots *roots = &vouching->store->roots;
    int result = 0;

    for (size_t i = 0; i < roots->count && result == 0; i++) {
        scoped_text path = path_join(roots->items[i]->path, ".git");
        scoped_text checkout = NULL;
        scoped_text common = path[0] == '/' ? common_folder_above(roots, path, &checkout) : NULL;

        result = common ? vouching_note_own(vouching, common) : 0;
    }
    return result;
}

int vouching_note_sandbox(struct vouching *vouching, const char *git_folder, const struct buffer *ref_text)
{
    struct strings *known = map_get(&vouching->tips, git_folder);
    scoped_strings tips = {0};

    git_branches_parse(ref_text, &tips);

    int result = tips.count ? note_own_in_roots(vouching) : 0;

    if (result == 0 && (result = note(vouching, OWNER_SANDBOX, &tips)) == 0 && known)
        strings_add_all(known, &tips);
    return result == 0 && tips.count ? remember_notes(vouching) : result;
}

/* ---- The history */

static struct commit *read_commit(struct graph *graph, const git_oid *id)
{
    struct commit *commit = map_find(&graph->commits, id, sizeof *id);
    git_commit *object = NULL;

    if (commit)
        return commit;
    commit = NEW(struct commit);
    commit->id = *id;
    map_store(&graph->commits, id, sizeof *id, commit);
    commit->exists =
        graph->commits.count <= COMMITS_MAX && libgit2.git_commit_lookup(&object, graph->repository, id) == 0;
    for (unsigned i = 0; commit->exists && i < libgit2.git_commit_parentcount(object); i++)
        *ARRAY_APPEND(commit->parents, commit->parent_count) = *libgit2.git_commit_parent_id(object, i);
    libgit2.git_commit_free(object);
    return commit;
}

/* `visit` returns false to keep the walk from a commit's parents. */
static void walk_from(struct graph *graph, const char *tip,
                      bool (*visit)(void *context, struct commit *commit), void *context)
{
    git_oid *stack = NULL;
    size_t depth = 0;

    if (libgit2.git_oid_fromstr(ARRAY_APPEND(stack, depth), tip) < 0)
        depth = 0;
    while (depth > 0) {
        struct commit *commit = read_commit(graph, &stack[--depth]);
        const unsigned count = commit->exists && visit(context, commit) ? commit->parent_count : 0;

        for (unsigned i = 0; i < count; i++)
            *ARRAY_APPEND(stack, depth) = commit->parents[i];
    }
    free(stack);
}

static bool claim(void *owner, struct commit *commit)
{
    const bool is_new = !commit->owner;

    if (is_new)
        commit->owner = *(const char *)owner;
    return is_new;
}

/* The user's tips after the last of a sandbox's in this repository decide nothing, and need no walk. */
static void assign_owners(struct vouching *vouching, struct graph *graph)
{
    const char *text = buffer_text(&vouching->lines), *last = NULL;
    git_oid id;

    for (const char *line = text + graph->lines_taken, *end; (end = strchr(line, '\n')); line = end + 1)
        if (end - line == LINE_LENGTH && *line == OWNER_SANDBOX &&
            libgit2.git_oid_fromstr(&id, line + 2) == 0 && read_commit(graph, &id)->exists)
            last = end;
    for (const char *line = text + graph->lines_taken, *end; last && line < last; line = end + 1) {
        end = strchr(line, '\n');
        if (end - line == LINE_LENGTH)
            walk_from(graph, line + 2, claim, (void *)line);
        graph->lines_taken = (size_t)(end + 1 - text);
    }
}

struct search {
    struct graph *graph;
    const char *path;
    git_oid blob;
    git_filemode_t mode;
    bool is_found;
};

static bool holds(const struct search *search, const git_oid *id)
{
    git_commit *commit = NULL;
    git_tree *tree = NULL;
    git_tree_entry *entry = NULL;
    const bool found = libgit2.git_commit_lookup(&commit, search->graph->repository, id) == 0 &&
                       libgit2.git_commit_tree(&tree, commit) == 0 &&
                       libgit2.git_tree_entry_bypath(&entry, tree, search->path) == 0 &&
                       libgit2.git_tree_entry_filemode(entry) == search->mode &&
                       memcmp(libgit2.git_tree_entry_id(entry), &search->blob, sizeof search->blob) == 0;

    libgit2.git_tree_entry_free(entry);
    libgit2.git_tree_free(tree);
    libgit2.git_commit_free(commit);
    return found;
}

/* A commit of the user's on top of a sandbox's inherits its files, and does not vouch for them. */
static bool look_in(void *context, struct commit *commit)
{
    struct search *search = context;

    if (search->is_found || commit->visit == search->graph->visit)
        return false;
    commit->visit = search->graph->visit;
    search->is_found = commit->owner != OWNER_SANDBOX && holds(search, &commit->id);
    for (unsigned i = 0; i < commit->parent_count && search->graph->lines_taken && !commit->owner; i++)
        search->is_found &=
            read_commit(search->graph, &commit->parents[i])->exists && !holds(search, &commit->parents[i]);
    return true;
}

static struct graph *open_graph(struct vouching *vouching, const char *common_folder)
{
    struct graph *graph = map_get(&vouching->graphs, common_folder);
    scoped_text objects = path_join(common_folder, "objects");

    if (graph || libgit2_load(&(struct error){0}) < 0)
        return graph && graph->repository ? graph : NULL;
    graph = NEW(struct graph);
    map_put(&vouching->graphs, common_folder, graph);
    if (libgit2.git_odb_open(&graph->objects, objects) == 0)
        libgit2.git_repository_wrap_odb(&graph->repository, graph->objects);
    return graph->repository ? graph : NULL;
}

bool vouching_covers(struct vouching *vouching, const char *path, const struct buffer *content, mode_t mode)
{
    scoped_text checkout = NULL;
    scoped_text common = common_folder_above(&vouching->store->roots, path, &checkout);
    const struct strings *tips = common ? tips_of(vouching, common) : NULL;
    struct search search = {.graph = tips && tips->count ? open_graph(vouching, common) : NULL,
                            .mode = mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB};

    if (!search.graph || read_notes(vouching) < 0 ||
        libgit2.git_odb_hash(&search.blob, buffer_text(content), content->length, GIT_OBJECT_BLOB) < 0 ||
        !libgit2.git_odb_exists(search.graph->objects, &search.blob))
        return false;
    assign_owners(vouching, search.graph);
    search.path = path_below(path, checkout);
    search.graph->visit++;
    for (size_t i = 0; i < tips->count; i++)
        walk_from(search.graph, tips->items[i], look_in, &search);
    if (!search.is_found || search.graph->commits.count > COMMITS_MAX)
        return false;
    vouching->has_refused = has_lost_notes(vouching);
    return !vouching->has_refused;
}

static void commit_free(void *commit)
{
    free(((struct commit *)commit)->parents);
    free(commit);
}

static void graph_free(void *pointer)
{
    struct graph *graph = pointer;

    map_free(&graph->commits, commit_free);
    libgit2.git_repository_free(graph->repository);
    libgit2.git_odb_free(graph->objects);
    free(graph);
}

static void tips_free(void *tips)
{
    strings_free(tips);
    free(tips);
}

void vouching_forget(struct vouching *vouching)
{
    map_free(&vouching->graphs, graph_free);
    map_free(&vouching->tips, tips_free);
    set_free(&vouching->noted);
    buffer_free(&vouching->lines);
}
