#include "workspace/broker/serve.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"

enum {
    UMASKS_MAX = 1024
};

/* One request, with its paths resolved. */
struct job {
    struct server *server;
    struct writer *writer;
    const struct request *request;
    struct resolved path, other;
    const struct area *area, *other_area; /* NULL where the call is left to the kernel. */
};

static void job_free(struct job *job)
{
    resolved_free(&job->path);
    resolved_free(&job->other);
}

static const struct area *find_area(struct server *server, struct place *place)
{
    const size_t length = place->path ? strlen(place->path) : 0;
    const struct area *found = NULL;

    /* There are dozens, and their lengths and first letters rule out most. */
    for (const struct area *area = server->areas; length && area < server->areas + server->area_count; area++)
        if (area->length <= length && (!found || area->length >= found->length) &&
            (area->length < 2 || place->path[1] == area->path[1]) && path_is_within(place->path, area->path))
            found = area;
    place->root =
        found && found->kind == AREA_ROOT ? roots_find(&server->writer.store->roots, place->path) : NULL;
    return found && found->kind != AREA_OTHER ? found : NULL;
}

/* Takes on the caller's umask, so that the kernel applies it, or a folder's default ACL in its place. */
static void adopt_umask(struct server *server, pid_t target)
{
    long *mask = map_find(&server->umasks, &target, sizeof target);

    if (!mask) {
        if (server->umasks.count == UMASKS_MAX)
            map_free(&server->umasks, free);
        mask = NEW(long);
        map_store(&server->umasks, &target, sizeof target, mask);
        if (target_status(target, "\nUmask:", 8, mask) < 0)
            *mask = S_IRWXG | S_IRWXO;
    }
    if (server->umask != (mode_t)*mask)
        umask(server->umask = (mode_t)*mask);
}

/* ---- New files */

/* The handle makes sure that the FIFO which is opened is the one that was checked. */
static int open_fifo(struct writer *writer, struct place *place, int flags)
{
    scoped_fd handle = place_handle(place);
    int fd = handle < 0 ? handle : stamp_take(handle, "", &place->stamp);

    if (fd == 0 && !S_ISFIFO(place->stamp.mode))
        return -ESTALE;
    if (fd < 0 || (place->root && flags & O_ACCMODE && (fd = writer_check_pipe(writer, place, handle)) < 0))
        return fd;
    fd = or_errno(open(handle_path(handle).text, (flags & ~(O_CREAT | O_NOFOLLOW)) | O_NONBLOCK | O_CLOEXEC));
    if (fd >= 0)
        fcntl(fd, F_SETFL, flags);
    return fd == -ENXIO && !(flags & O_NONBLOCK) ? REPLY_LATER : fd;
}

static int serve_open(struct job *job)
{
    struct place *place = &job->path.place;
    const int flags = job->request->flags;
    const mode_t mode = job->request->mode;

    if (job->path.wants_folder && (flags & O_CREAT))
        return -EISDIR;
    if (S_ISFIFO(place->stamp.mode) && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL))
        return flags & O_DIRECTORY ? -ENOTDIR : open_fifo(job->writer, place, flags);
    /* A file without a name is judged and recorded only when it is linked. */
    if (!place->root || (flags & O_TMPFILE) == O_TMPFILE)
        return or_errno(openat(place->dir, place->name, flags | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC, mode));
    return writer_open(job->writer, place, flags, mode);
}

/* A socket's name is the path that it was bound to, which programs read back and hand on. */
static int bind_socket(const struct job *job, int dir, const char *name)
{
    const struct request *request = job->request;
    const bool as_given = job->path.is_direct && dir == job->path.place.dir;
    scoped_fd socket = target_take_descriptor(request->target, request->socket);
    struct sockaddr_un address = {AF_UNIX};
    const char *path = as_given ? request->path.text : name;
    const size_t length = strnlen(path, sizeof address.sun_path);
    scoped_text normal = path_normalise("/", path);
    scoped_text folder = text_copy_part(job->path.place.path, strlen(job->path.place.path) - strlen(normal));
    scoped_fd base = as_given ? path_open(*folder ? folder : "/", O_PATH | O_DIRECTORY) : -1;

    if (socket < 0)
        return socket;
    memcpy(address.sun_path, path, length);

    const int result = fchdir(as_given ? base : dir) < 0
                           ? -errno
                           : or_errno(bind(socket, (struct sockaddr *)&address,
                                           offsetof(struct sockaddr_un, sun_path) + length));

    if (fchdir(BROKER_PROC_FD) < 0)
        abort();
    if (result == 0 && job->path.place.root)
        sockets_note_bound(&job->server->sockets, dir, name);
    return result;
}

static int make_node(void *context, int dir, const char *name)
{
    const struct job *job = context;
    const struct request *request = job->request;

    if (request->operation == OP_SYMLINK)
        return or_errno(symlinkat(request->other.text, dir, name));
    return request->operation == OP_BIND ? bind_socket(job, dir, name)
                                         : or_errno(mknodat(dir, name, request->mode, 0));
}

static int serve_node(struct job *job)
{
    const struct request *request = job->request;
    struct place *place = &job->path.place;
    const mode_t given = request->mode & S_IFMT;
    const mode_t type = request->operation == OP_SYMLINK ? S_IFLNK
                        : request->operation == OP_BIND  ? S_IFSOCK
                        : given                          ? given
                                                         : S_IFREG;

    if (request->operation == OP_MKNOD && !S_ISREG(type) && !S_ISFIFO(type) && !S_ISSOCK(type))
        return S_ISCHR(type) || S_ISBLK(type) || S_ISDIR(type) ? -EPERM : -EINVAL;
    if (job->path.wants_folder && !place->stamp.mode)
        return -ENOENT;

    const int result = place->root ? writer_make_node(job->writer, place, type, make_node, job)
                                   : make_node(job, place->dir, place->name);

    return result == -EEXIST && request->operation == OP_BIND ? -EADDRINUSE : result;
}

/* ---- Names */

static int serve_removal(struct job *job)
{
    struct place *place = &job->path.place;
    const bool of_folder = job->request->operation == OP_RMDIR;

    if (job->path.dots)
        return !of_folder ? -EISDIR : job->path.dots == 1 ? -EINVAL : -ENOTEMPTY;
    if (!place->root)
        return or_errno(unlinkat(place->dir, place->name, of_folder ? AT_REMOVEDIR : 0));
    if (place->stamp.mode && of_folder != S_ISDIR(place->stamp.mode))
        return faccessat(place->dir, ".", W_OK, AT_EACCESS) < 0 ? -errno : of_folder ? -ENOTDIR : -EISDIR;
    return text_equal(place->path, place->root->path) ? -EBUSY : writer_remove(job->writer, place);
}

static int serve_rename(struct job *job)
{
    struct place *from = &job->path.place, *to = &job->other.place;
    const unsigned flags = (unsigned)job->request->flags;

    if (flags && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    if (job->area != job->other_area)
        return -EXDEV;
    if (job->path.dots || job->other.dots || text_equal(from->path, job->area->path) ||
        text_equal(to->path, job->area->path))
        return !job->path.dots && job->other.dots && flags == RENAME_NOREPLACE ? -EEXIST : -EBUSY;
    if (!from->stamp.mode || (flags == RENAME_EXCHANGE && !to->stamp.mode))
        return -ENOENT;
    if (flags == RENAME_NOREPLACE && to->stamp.mode)
        return -EEXIST;
    if ((job->path.wants_folder && !S_ISDIR(from->stamp.mode)) ||
        (job->other.wants_folder && !S_ISDIR((flags == RENAME_EXCHANGE ? to : from)->stamp.mode)))
        return -ENOTDIR;
    if (from->root)
        return writer_rename(job->writer, from, to, flags);

    const int result = or_errno(renameat2(from->dir, from->name, to->dir, to->name, flags));

    return result == -EXDEV && S_ISDIR(from->stamp.mode) && flags != RENAME_EXCHANGE
               ? move_folder_by_parts(from, to)
               : result;
}

static int open_handle(const struct resolved *path)
{
    return path->unnamed >= 0 ? handle_open(path->unnamed, "") : place_handle(&path->place);
}

static int serve_link(struct job *job)
{
    struct place *to = &job->other.place;
    const bool has_name = job->path.unnamed < 0;
    scoped_fd handle = open_handle(&job->path);

    if (handle < 0 || to->stamp.mode || job->other.wants_folder)
        return handle < 0 ? handle : to->stamp.mode ? -EEXIST : -ENOENT;
    if (!job->other_area || (has_name && job->area != job->other_area))
        return -EXDEV;
    if (to->root)
        return writer_link(job->writer, has_name ? &job->path.place : NULL, handle, to);
    return or_errno(linkat(AT_FDCWD, handle_path(handle).text, to->dir, to->name, AT_SYMLINK_FOLLOW));
}

/* ---- Metadata, which is served wherever the file lies */

static int serve_truncate(struct job *job)
{
    struct place *place = &job->path.place;

    if ((int64_t)job->request->number < 0 || !S_ISREG(place->stamp.mode))
        return (int64_t)job->request->number < 0 ? -EINVAL
               : S_ISDIR(place->stamp.mode)      ? -EISDIR
               : place->stamp.mode               ? -EINVAL
                                                 : -ENOENT;
    if (job->path.unnamed >= 0 && place->stamp.links > 0)
        return -EACCES;

    scoped_fd handle = place->root ? -1 : open_handle(&job->path);
    scoped_fd fd = place->root ? writer_open(job->writer, place, O_WRONLY, 0)
                               : or_errno(open(handle_path(handle).text, O_WRONLY | O_CLOEXEC));

    return fd < 0 ? fd : or_errno(ftruncate(fd, (off_t)job->request->number));
}

/* Only the command's own ids exist in its namespace, and its files have them already. */
static int check_owner(const struct job *job)
{
    const struct request *request = job->request;
    const char *const maps[] = {"uid_map", "gid_map"};
    const uint32_t wanted[] = {request->owner, request->group};
    scoped_fd handle = open_handle(&job->path);
    struct stat file;

    for (size_t i = 0; i < ARRAY_COUNT(maps); i++) {
        scoped_text path = text_format("%d/%s", request->target, maps[i]);
        scoped_buffer map = {0};

        if (wanted[i] != UINT32_MAX && (file_read(AT_FDCWD, path, PATH_MAX, &map, &(struct error){0}) < 0 ||
                                        strtoul(buffer_text(&map), NULL, 10) != wanted[i]))
            return -EPERM;
    }
    if (fstat(handle, &file) < 0)
        return -ENOENT;
    return file.st_uid == geteuid() || (request->owner == UINT32_MAX && request->group == UINT32_MAX)
               ? 0
               : -EPERM;
}

static int change_metadata(const struct request *request, int handle)
{
    if (request->operation == OP_UTIMES)
        return or_errno(utimensat(handle, "", request->times, AT_EMPTY_PATH));

    const struct handle_path path = handle_path(handle);

    switch (request->operation) {
    case OP_CHMOD:
        return or_errno(chmod(path.text, request->mode));
    case OP_SETXATTR:
        return or_errno(
            setxattr(path.text, request->other.text, request->value, request->number, request->flags));
    default:
        return or_errno(removexattr(path.text, request->other.text));
    }
}

static int serve_metadata(struct job *job)
{
    const struct request *request = job->request;
    struct place *place = &job->path.place;
    const mode_t mode =
        request->operation == OP_CHMOD ? request->mode & ALLPERMS : place->stamp.mode & ALLPERMS;

    if (request->operation == OP_CHOWN)
        return check_owner(job);
    /* Such a file would outlive the sandbox. On a folder, the bit only hands the group down. */
    if (request->operation == OP_CHMOD && mode & (S_ISDIR(place->stamp.mode) ? S_ISUID : S_ISUID | S_ISGID))
        return place->stamp.mode ? -EPERM : -ENOENT;
    /* The command has removed the file, and the name that it still has is the undo store's or the user's. */
    if (job->path.unnamed >= 0 && place->stamp.links > 0 && !S_ISFIFO(place->stamp.mode) &&
        !S_ISSOCK(place->stamp.mode) && !recorder_is_new(&job->writer->recorder, &place->stamp))
        return 0;

    const bool is_idle = request->operation == OP_CHMOD && place->stamp.links > 1 &&
                         S_ISREG(place->stamp.mode) && mode == (place->stamp.mode & ALLPERMS);
    scoped_fd handle = place->root && !is_idle ? writer_open_for_metadata(job->writer, place, mode,
                                                                          request->operation >= OP_SETXATTR)
                                               : open_handle(&job->path);

    return handle < 0 ? handle : is_idle ? 0 : change_metadata(request, handle);
}

/* ---- One request */

static int carry_out(struct job *job)
{
    const struct request *request = job->request;
    struct place *place = &job->path.place;

    switch (request->operation) {
    case OP_OPEN:
        return serve_open(job);
    case OP_MKDIR:
        return place->root ? writer_mkdir(job->writer, place, request->mode)
                           : or_errno(mkdirat(place->dir, place->name, request->mode));
    case OP_MKNOD:
    case OP_SYMLINK:
    case OP_BIND:
        return serve_node(job);
    case OP_UNLINK:
    case OP_RMDIR:
        return serve_removal(job);
    case OP_RENAME:
        return serve_rename(job);
    case OP_LINK:
        return serve_link(job);
    case OP_TRUNCATE:
        return serve_truncate(job);
    default:
        return serve_metadata(job);
    }
}

static bool makes_name(const struct request *request)
{
    return request->operation <= OP_BIND && (request->operation != OP_OPEN || request->flags & O_CREAT);
}

static int resolve_paths(struct job *job)
{
    const struct request *request = job->request;
    const struct path_argument *path = &request->path, *other = &request->other;
    const bool looks_up =
        request->operation >= OP_LINK || (request->operation == OP_OPEN && !makes_name(request));
    /* A final slash follows a link in a look-up, and never where a name is to be made. */
    const bool follows = text_ends_with(path->text, "/") ? looks_up : path->follows;
    int result = target_resolve(request->target, path->dir, path->text, follows, &job->path);

    /* A link's text that ends in a slash stops the kernel before it follows that name. */
    if (result < 0 && follows && job->path.wants_folder && makes_name(request))
        return -EISDIR;
    /* The kernel misses a link's source before it looks at the new name. */
    if (result == 0 && request->operation == OP_LINK && !job->path.place.stamp.mode)
        return -ENOENT;
    if (result == 0 && request->operation == OP_LINK && job->path.wants_folder &&
        !S_ISDIR(job->path.place.stamp.mode))
        return -ENOTDIR;

    if (result == 0 && (request->operation == OP_RENAME || request->operation == OP_LINK))
        result = target_resolve(request->target, other->dir, other->text, false, &job->other);
    if (result < 0)
        return result;
    job->area = find_area(job->server, &job->path.place);
    job->other_area = find_area(job->server, &job->other.place);

    /* These two check permissions before the type. */
    const mode_t found =
        request->operation == OP_RENAME || request->operation == OP_RMDIR ? 0 : job->path.place.stamp.mode;

    return job->path.wants_folder && found && !S_ISDIR(found) && !makes_name(request) ? -ENOTDIR : 0;
}

/* Before Landlock's third version, opening to read could still truncate. */
static bool may_continue(const struct request *request)
{
    return request->operation < OP_TRUNCATE &&
           !(request->operation == OP_OPEN && (request->flags & O_ACCMODE) % O_ACCMODE == 0 &&
             request->flags & O_TRUNC);
}

/* If another broker had the lock meanwhile, it may have moved a folder, so the paths are resolved again. */
static int serve_locked(struct job *job, const struct root *root)
{
    const int turn = store_lock(job->writer->store, root);
    int result = turn;

    if (turn > 0) {
        table_forget(&job->writer->table);
        job_free(job);
        job->path = job->other = (struct resolved)NOTHING_RESOLVED;
        result = resolve_paths(job);
        if (result == 0 && job->path.place.root != root && job->other.place.root != root)
            result = -ENOENT;
    }
    if (result == 0)
        result = carry_out(job);
    recorder_catch_up(&job->writer->recorder);
    store_unlock(job->writer->store);
    return result;
}

/* Archivers give each new file its time and owner through the descriptor. Those need no path and no record:
 * like a write to it, they change a file that is stamped only at the next checkpoint. */
static bool find_new_file(struct job *job)
{
    const struct request *request = job->request;
    struct resolved *path = &job->path;

    if ((request->operation != OP_UTIMES && request->operation != OP_CHOWN) || *request->path.text)
        return false;
    path->unnamed = target_take_descriptor(request->target, request->path.dir);
    if (stamp_take(path->unnamed, "", &path->place.stamp) == 0 && S_ISREG(path->place.stamp.mode) &&
        recorder_is_new(&job->writer->recorder, &path->place.stamp))
        return true;
    fd_drop(&path->unnamed);
    return false;
}

int serve_request(struct server *server, struct request *request)
{
    SCOPED(job_free) struct job job = {server, &server->writer, request, NOTHING_RESOLVED, NOTHING_RESOLVED};
    const bool makes_file = request->operation == OP_OPEN || request->operation == OP_MKNOD;

    if (request->operation == OP_UMASK)
        map_free(&server->umasks, free);
    if (request->operation <= OP_UMASK)
        return REPLY_CONTINUE;
    if (makes_file && request->mode & (S_ISUID | S_ISGID))
        return -EPERM;
    if (find_new_file(&job))
        return request->operation == OP_CHOWN ? check_owner(&job)
                                              : change_metadata(request, job.path.unnamed);

    const int result = resolve_paths(&job);

    if (result < 0)
        return result;
    if (!job.area && !job.other_area && may_continue(request))
        return REPLY_CONTINUE;
    if (!job.area && request->operation < OP_LINK && request->operation != OP_RENAME)
        return -EACCES;
    if (request->operation <= OP_BIND && request->operation != OP_SYMLINK)
        adopt_umask(server, request->target);

    const struct root *root = job.path.place.root ? job.path.place.root : job.other.place.root;

    return root ? serve_locked(&job, root) : carry_out(&job);
}
