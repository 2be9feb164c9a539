/* `postern doctor`: builds real sandboxes, and pushes at each wall from the inside. */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/flags.h"
#include "common/loop.h"
#include "common/results.h"
#include "common/status.h"
#include "doctor/fixture.h"
#include "doctor/pod.h"
#include "state/places.h"

static const char help[] =
    "Usage: postern doctor [-C DIR] [--user NAME] [--json]\n"
    "\n"
    "Builds a sandbox and tries each of its walls. For each that fails, names the cause and the cure.\n"
    "Exits with 0 if Postern can run here, even where an optional part is missing, and else with 1.\n"
    "\n"
    "  -C DIR        the workspace to check (default: the one that `postern run` would use)\n"
    "  --user NAME   as root: check for commands that run as that user\n"
    "  --json        one object a line: check, result (ok, missing, failed or skipped) and detail\n"
    "\n"
    "Examples\n"
    "  postern doctor\n"
    "  sudo postern doctor --user alice\n";

enum {
    CAPTURE_TIMEOUT_MS = 10000,
    NO_ANSWER = -2,
};

struct doctor {
    struct fixture fixture;
    struct trial_sandbox box;
    char *workspace; /* The user's; NULL where this folder can't be one. */
    bool json;
};

struct check {
    const char *name;
    const char *promise;
    int (*run)(struct doctor *doctor, const struct check *check, struct error *err);
    const char *argument;
    const char *wall;    /* Its key in sandbox_walls, if a kernel may lack it. */
    const char *without; /* What its absence costs, and the cure, if Postern can do without it. */
};

static int check_inside(struct doctor *doctor, const struct check *check, struct error *err)
{
    return fixture_try(&doctor->box, check->name, check->argument, NULL, err);
}

static int check_namespaces(struct doctor *doctor, UNUSED const struct check *check, struct error *err)
{
    if (fixture_sandbox(&doctor->fixture, FIXTURE_PLAIN, &doctor->box, err) < 0)
        return error_result(err);
    if (fixture_try(&doctor->box, "processes", NULL, NULL, err) == 0)
        return 0;
    trial_sandbox_close(&doctor->box);
    return error_result(err);
}

static int check_files(struct doctor *doctor, UNUSED const struct check *check, struct error *err)
{
    return fixture_try(&doctor->box, "files", doctor->fixture.outside, NULL, err);
}

static int check_workspace(struct doctor *doctor, const struct check *check, struct error *err)
{
    scoped_text planted = text_format("%s/.envrc", doctor->fixture.workspace);
    struct stat status;

    if (check_inside(doctor, check, err) < 0)
        return error_result(err);
    return stat(planted, &status) == 0 && status.st_size == 0
               ? 0
               : error_say(err, EPERM, "a write to .envrc reached the workspace");
}

static int check_network(struct doctor *doctor, UNUSED const struct check *check, struct error *err)
{
    return fixture_try(&doctor->box, "network", doctor->fixture.port, NULL, err);
}

static int check_memory(struct doctor *doctor, const struct check *check, struct error *err)
{
    return check_inside(doctor, check, err) < 0 && err->code != ENOMEM ? error_result(err) : 0;
}

static void on_socket(void *context, int socket, UNUSED const struct error *why)
{
    *(int *)context = socket;
}

/* The socket belongs to the sandbox's namespace, where every address is local. */
static int check_capture(struct doctor *doctor, UNUSED const struct check *check, struct error *err)
{
    struct pollfd listener = {.fd = sandbox_capture_listener(doctor->box.sandbox), .events = POLLIN};
    scoped_fd client = NO_ANSWER;

    sandbox_socket(doctor->box.sandbox, "192.0.2.1", 443, false, on_socket, &client);
    LOOP_UNTIL(client != NO_ANSWER);
    return poll(&listener, 1, CAPTURE_TIMEOUT_MS) == 1 ? 0
                                                       : error_say(err, EIO, "a connection was not captured");
}

static int check_staged(struct doctor *doctor, UNUSED const struct check *check, struct error *err)
{
    scoped_text written = text_format("%s/written", doctor->fixture.workspace);
    struct trial_sandbox staged;

    unlink(written);
    if (fixture_sandbox(&doctor->fixture, FIXTURE_STAGED, &staged, err) < 0)
        return error_result(err);

    const int tried = fixture_try(&staged, "files", doctor->fixture.outside, NULL, err);

    trial_sandbox_close(&staged);
    return tried == 0 && access(written, F_OK) == 0 ? error_say(err, EPERM, "a write reached the workspace")
                                                    : tried;
}

/* It is mounted as `run` would mount it, but nothing in it is read or changed. */
static int check_folder(struct doctor *doctor, UNUSED const struct check *check, struct error *err)
{
    const struct sandbox_files files = {.write = {&doctor->workspace, 1}};
    struct trial_sandbox bare;

    if (fixture_sandbox(&doctor->fixture, FIXTURE_NO_WORKSPACE, &bare, err) < 0)
        return error_result(err);

    const int tried = fixture_try(&bare, "writing", doctor->workspace, &files, err);

    trial_sandbox_close(&bare);
    return tried < 0 ? error_wrap(err, "%s", doctor->workspace) : 0;
}

static const struct check checks[] = {
    {"namespaces", "a sandbox starts, and sees only its own processes", check_namespaces},
    {"privileges", "commands have no capabilities, and are not the machine's root", check_inside},
    {"files", "only listed folders are in view, and the system's are read-only", check_files},
    {"workspace", "secrets are hidden, and files that the host would run go to quarantine", check_workspace,
     FIXTURE_SECRET},
    {"broker", "each write is judged and recorded as it is made", check_files, .wall = "broker",
     .without = "calls write to an overlay, and your machine sees their writes when they pause or end"},
    {"seccomp", "dangerous system calls are refused", check_inside},
    {"network", "the machine's network is out of reach", check_network},
    {"terminal", "commands get a terminal of their own", check_inside},
    {"landlock", "a second wall stands around files", check_inside, .wall = "landlock",
     .without =
         "mounts alone confine files; it takes Linux 5.19 or later, with landlock in the lsm= boot parameter"},
    {"sockets", "the machine's Unix sockets are refused even inside given folders", check_inside,
     FIXTURE_SOCKET},
    {"memory", "a cgroup enforces limits.memory_mb", check_memory,
     .without =
         "sampling enforces limits.memory_mb, and a command can outwit that; it takes cgroups of version 2, and root, a systemd user session or a delegated cgroup"},
    {"capture", "programs that ignore proxy variables still reach allowed hosts", check_capture,
     .wall = "capture",
     .without =
         "only programs that honour proxy variables reach the network; run `sudo modprobe nft_tproxy`"},
    {"staged", "--staged keeps writes out of the workspace", check_staged,
     .without = "--staged is refused; it takes overlayfs, and a state folder on a file system with user.* "
                "attributes"},
    {"folder", "commands can write this workspace", check_folder},
};

static void report(const struct doctor *doctor, const char *name, const char *result, const char *detail)
{
    scoped_json line = cJSON_CreateObject();

    json_set_text(line, "check", name);
    json_set_text(line, "result", result);
    json_set_text(line, "detail", detail);

    scoped_text text = doctor->json ? json_print(line) : text_escape(detail);

    if (doctor->json)
        puts(text);
    else
        printf("%-8s %-11s %s\n", result, name, text);
}

/* Returns false if Postern can't run because of this. */
static bool run_check(struct doctor *doctor, const struct check *check)
{
    struct error err = {0};

    if (check != checks && !doctor->box.sandbox) {
        report(doctor, check->name, "skipped", "no sandbox started");
    } else if (check->run == check_folder && !doctor->workspace) {
        report(doctor, check->name, "skipped", "this folder can't be a workspace; name one with -C");
    } else if (check->wall && !json_flag(sandbox_walls(doctor->box.sandbox), check->wall)) {
        scoped_text key = text_format("%s_fault", check->wall);
        scoped_text detail =
            text_format("%s: %s", json_text_or(sandbox_walls(doctor->box.sandbox), key, "not in this kernel"),
                        check->without);

        report(doctor, check->name, "missing", detail);
    } else if (check->run(doctor, check, &err) == 0) {
        report(doctor, check->name, "ok", check->promise);
    } else if (check->without && !check->wall) {
        scoped_text detail = text_format("%s: %s", err.text, check->without);

        report(doctor, check->name, "missing", detail);
    } else {
        report(doctor, check->name, "failed", err.text);
        return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    struct doctor doctor = {0};
    const char *folder = NULL, *user = NULL;
    const struct flag flags[] = {
        {"-C", .value = &folder}, {"--user", .value = &user}, {"--json", .on = &doctor.json}, {0}};
    scoped_strings words = {0};
    scoped_strings pod_lacks = {0};
    struct error err;
    int status = 0;

    if (places_init(&err) < 0)
        return command_fail(EXIT_NO, &err);
    if (flags_parse(&(struct flag_syntax){.help = help, .flags = flags}, argc - 1, argv + 1, &words, &err) <
            0 ||
        (workspace_find(folder, &doctor.workspace, &err) < 0 && folder))
        return command_fail(EXIT_USAGE, &err);
    if (fixture_open(&doctor.fixture, user, &err) < 0) {
        status = command_fail(EXIT_NO, &err);
    } else {
        for (const struct check *check = checks; check < checks + ARRAY_COUNT(checks); check++)
            status = run_check(&doctor, check) ? status : EXIT_NO;
    }
    if (status != 0)
        pod_find_lacks(&pod_lacks);
    for (size_t i = 0; i < pod_lacks.count; i++)
        report(&doctor, "pod", "failed", pod_lacks.items[i]);
    trial_sandbox_close(&doctor.box);
    fixture_close(&doctor.fixture);
    free(doctor.workspace);
    return command_flush(status);
}
