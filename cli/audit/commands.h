/* cli/audit/commands.h: the `postern audit` commands. */
#pragma once

#define AUDIT_SOURCE_HELP \
    "  --dir FOLDER    the logs that were collected there, or a batch's results, in place of your own\n" \
    "  --signers FILE  require that one of these allowed signers, as ssh-keygen lists them, signed each log\n"

#define AUDIT_FILTER_HELP \
    "Without SESSION or --last, every session is covered. Filters add up; a repeated one matches either.\n" \
    "  --host PATTERN  as in a policy: example.com, **.example.com, 192.0.2.0/24, example.com:22\n" \
    "  --decision D    allow or deny, or an ask's outcome such as expired\n" \
    "  --by WHO        rule, default, grant, hook, guardian, user or system\n" \
    "  --event E       such as net.decision; `ask` covers ask.open and ask.close\n" \
    "  --since T       an age (30m, 2h, 7d) or a time (2026-01-31, 2026-01-31T09:00+01:00); UTC by default\n" AUDIT_SOURCE_HELP

int audit_show(int argc, char **argv);
int audit_summary(int argc, char **argv);
int audit_verify(int argc, char **argv);
int audit_export(int argc, char **argv);
int audit_report(int argc, char **argv);
int audit_prune(int argc, char **argv);
