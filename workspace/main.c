/* postern-workspace: the survey, the write broker, and the review of changes. Each confines itself. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/text.h"
#include "workspace/broker/broker.h"
#include "workspace/review/review.h"
#include "workspace/survey/survey.h"

int main(int argc, char **argv)
{
    const char *role = argc > 1 ? argv[1] : "";
    struct rlimit files;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGIO, SIG_IGN); /* It comes when someone opens a file whose writers are being counted. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (text_equal(role, "broker") && argc > 2)
        _exit(broker_main(argc - 1, argv + 1));
    if (argc == 2 && chdir("/proc") == 0) {
        closefrom(STDERR_FILENO + 2);
        if (text_equal(role, "survey"))
            _exit(survey_main());
        if (text_equal(role, "review"))
            _exit(review_main());
    }
    tell_user("postern-workspace is started by postern, and needs /proc");
    return 2;
}
