#include "cli/audit/commands.h"

#include "cli/commands.h"

static const char help[] = "Usage: postern audit COMMAND [SESSION|--last] [OPTIONS]\n"
                           "\n"
                           "  show     the records, as a table\n"
                           "  summary  hosts by decision, bytes moved, and how asks went\n"
                           "  verify   check that no record or session was changed or removed\n"
                           "  export   the records, as CSV\n"
                           "  report   one self-contained HTML page\n"
                           "  prune    remove old sessions with their logs, and record that\n"
                           "\n"
                           "Examples\n"
                           "  postern audit show --host cdn.example.com\n"
                           "  postern audit summary --since 7d\n"
                           "  postern audit report --last -o report.html\n";

int command_audit(int argc, char **argv)
{
    static const struct command commands[] = {
        {"show", audit_show},
        {"summary", audit_summary},
        {"verify", audit_verify},
        {"export", audit_export},
        {"report", audit_report},
        {"prune", audit_prune},
        {0},
    };

    return command_dispatch(commands, "postern audit", help, argc, argv);
}
