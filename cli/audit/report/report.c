#include "cli/audit/report/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/audit/commands.h"
#include "cli/confined.h"
#include "common/fd.h"
#include "common/status.h"

static const char help[] =
    "Usage: postern audit report [SESSION|--last] -o FILE.html [FILTERS]\n"
    "\n"
    "Writes one page that works offline. For each session, the unusual first, it has the task, calls, hosts,\n"
    "asks and who answered, changed and quarantined files, and whether the log verifies. `-o -` prints it.\n"
    "\n" AUDIT_FILTER_HELP "\n"
    "Examples\n"
    "  postern audit report --last -o report.html\n"
    "  postern audit report --since 7d -o week.html\n"
    "  postern audit report --dir collected --signers allowed_signers -o fleet.html\n";

enum {
    ROWS_OF_ALL_SESSIONS = 100000, /* For one kind of table. */
    ROWS_OF_SESSION_MIN = 10,
};

static bool keep_ask(void *context, struct ask_story *story)
{
    struct report *report = context;
    struct ask_story **place = &report->asks[report->asks_seen++ % REPORT_ROWS_MAX];

    ask_story_free(*place);
    *place = story;
    return true;
}

static size_t rows_of_session(const struct audit_query *query)
{
    const size_t share = ROWS_OF_ALL_SESSIONS / (query->session ? 1 : query->catalogue.count);

    return MAX(ROWS_OF_SESSION_MIN, MIN(share, REPORT_ROWS_MAX));
}

static void gather(void *context, const struct audit_entry *entry)
{
    struct report *report = context;
    const char *decision = record_decision(entry->record);
    int64_t time;

    report->story.rows_max = rows_of_session(report->query);
    story_add(&report->story, entry);
    tally_add(&report->tally, entry);
    if (!entry->matches || !timestamp_parse(json_text_or(entry->record, "time", ""), &time))
        return;
    if (decision || text_equal(entry->event, "call.start")) {
        struct bar *bar = timeline_bar(&report->timeline, time);

        ++*(!decision ? &bar->calls : text_equal(decision, "allow") ? &bar->allowed : &bar->denied);
    }
}

/* No filter leaves out a log that fails. */
static void finish_session(void *context, const struct log_file *log, const struct chain_report *verdict)
{
    struct report *report = context;

    tally_add_log(&report->tally, log, verdict);
    if (report->story.tally.records > 0 || chain_fails(verdict)) {
        struct session_row *row = ARRAY_APPEND(report->sessions, report->session_count);

        *row = story_tell(&report->story, log, verdict);
        row->position = report->session_count;
        report->verified += !chain_fails(verdict);
        report->signed_count += *verdict->signer != '\0';
    }
    story_free(&report->story);
}

static void report_free(struct report *report)
{
    for (size_t i = 0; i < REPORT_ROWS_MAX; i++)
        ask_story_free(report->asks[i]);
    free(report->asks);
    for (size_t i = 0; i < report->session_count; i++)
        free(report->sessions[i].html);
    free(report->sessions);
    story_free(&report->story);
    tally_free(&report->tally);
}

/* It is as private as the log. */
static int write_page(const char *path, const struct buffer *page, struct error *err)
{
    if (text_equal(path, "-"))
        return fputs(page->data, stdout) < 0 ? error_set(err, errno, "print the page") : 0;

    scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    const int result = fd < 0 ? -errno : fd_write_all(fd, page->data, page->length);

    if (result == -ELOOP) /* A repository could have laid it, pointing at a file of the user's. */
        return error_say(err, ELOOP, "%s is a link, so it is not written", path);
    return result < 0 ? error_set(err, -result, "write %s", path) : 0;
}

static int print_page(struct audit_query *query)
{
    SCOPED(report_free)
    struct report report = {.asks = must_allocate(REPORT_ROWS_MAX, sizeof(void *)), .query = query};
    scoped_buffer page = {0};

    report.tally = (struct tally){.on_ask_closed = keep_ask, .context = &report};

    const int status = audit_query_run(
        query, &(struct audit_visitor){.on_entry = gather,
                                       .with_context = true,
                                       .on_log = finish_session,
                                       .also = (const char *const[]){TALLY_NEEDS, STORY_NEEDS, NULL},
                                       .redacts = true,
                                       .context = &report});

    if (status == EXIT_USAGE || (status != 0 && query->catalogue.count == 0))
        return status;
    report_render(&report, &page);
    return fd_write_all(STDOUT_FILENO, page.data, page.length) < 0 ? EXIT_NO : status;
}

int audit_report(int argc, char **argv)
{
    scoped_query query = {0};
    scoped_buffer page = {0};
    const char *path = NULL;
    const struct flag flags[] = {{"-o", .value = &path}, {"--output", .value = &path}, {0}};
    int status = audit_query_parse(help, flags, false, argc, argv, &query);
    struct error err;

    if (status != 0)
        return status;
    if (!path) {
        tell_user("`audit report` needs a file to write, as in: -o report.html");
        return EXIT_USAGE;
    }

    scoped_fd made = memfd_create("report", MFD_CLOEXEC);

    if (fork_reader(NULL, &status))
        exit(dup2(made, STDOUT_FILENO) < 0 ? EXIT_NO : print_page(&query));
    if (lseek(made, 0, SEEK_SET) < 0 || fd_read_all(made, SIZE_MAX, &page) < 0 || page.length == 0)
        return status ? status : EXIT_NO;
    return write_page(path, &page, &err) < 0 ? command_fail(EXIT_NO, &err) : status;
}
