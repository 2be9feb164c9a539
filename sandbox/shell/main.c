/* postern-shell: becomes the user's shell, inside the sandbox, with a mark before its prompt.
 *
 * The mark is put back before each prompt, since themes and virtual environments set their own. The user's
 * start-up files stay outside, so this turns on the history and the completion that those usually do.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/status.h"

#define MARK "(postern) "
#define BASH_COMPLETION "/usr/share/bash-completion/bash_completion"
#define ZSH_FOLDER "/tmp/.postern-zsh"

static const char bash_start[] = "exec 3<&-\n"
                                 "[ ! -r " BASH_COMPLETION " ] || . " BASH_COMPLETION "\n"
                                 "shopt -s histappend; HISTSIZE=10000\n"
                                 "[ ! -r ~/.bashrc ] || . ~/.bashrc\n"
                                 "__postern_mark() { local status=$?; [[ $PS1 == *'" MARK
                                 "'* ]] || PS1='" MARK "'$PS1; return $status; }\n"
                                 "PROMPT_COMMAND=${PROMPT_COMMAND:+$PROMPT_COMMAND$'\\n'}__postern_mark\n";

/* zsh takes no file to start from, only a folder. It finds its other files in the home, as ever. */
static const char zsh_environment[] = "[[ ! -r ~/.zshenv ]] || . ~/.zshenv\n";
static const char zsh_start[] =
    "unset ZDOTDIR\n"
    "HISTFILE=~/.zsh_history HISTSIZE=10000 SAVEHIST=10000; setopt inc_append_history\n"
    "autoload -Uz compinit && compinit -u\n"
    "PS1='%~ %# '\n"
    "[[ ! -r ~/.zshrc ]] || . ~/.zshrc\n"
    "__postern_mark() { [[ $PS1 == *'" MARK "'* ]] || PS1='" MARK "'$PS1 }\n"
    "precmd_functions+=(__postern_mark)\n";

static const char fish_start[] = "functions --copy fish_prompt __postern_prompt\n"
                                 "function __postern_status; return $argv; end\n"
                                 "function fish_prompt; set -l last $status; echo -n '" MARK
                                 "'; __postern_status $last; __postern_prompt; end";

static int become_bash(const char *shell, struct error *err)
{
    const int file = memfd_create("bashrc", 0);

    if (file < 0 || fd_write_all(file, bash_start, strlen(bash_start)) < 0 || dup2(file, 3) < 0)
        return error_set(err, errno, "prepare the prompt");
    execl(shell, shell, "--rcfile", "/dev/fd/3", NULL);
    return error_set(err, errno, "run %s", shell);
}

static int become(const char *shell, struct error *err)
{
    const char *name = path_name(shell);

    if (text_equal(name, "bash"))
        return become_bash(shell, err);
    if (text_equal(name, "fish")) {
        execl(shell, shell, "--init-command", fish_start, NULL);
        return error_set(err, errno, "run %s", shell);
    }
    if (text_equal(name, "zsh") &&
        (folder_make(AT_FDCWD, ZSH_FOLDER, 0700, err) < 0 ||
         file_replace(AT_FDCWD, ZSH_FOLDER "/.zshenv", zsh_environment, strlen(zsh_environment), 0600, err) <
             0 ||
         file_replace(AT_FDCWD, ZSH_FOLDER "/.zshrc", zsh_start, strlen(zsh_start), 0600, err) < 0))
        return error_result(err);
    if (text_equal(name, "zsh"))
        setenv("ZDOTDIR", ZSH_FOLDER, 1);
    else
        setenv("PS1", MARK "$ ", 1);
    execl(shell, shell, NULL);
    return error_set(err, errno, "run %s", shell);
}

int main(void)
{
    const char *shell = getenv("SHELL");
    struct error err;

    if (!shell || access(shell, X_OK) < 0) {
        const char *other = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";

        if (shell)
            tell_user("your shell, %s, is not in the sandbox, so this is %s; --read its folder", shell,
                      other);
        shell = other;
    }
    setenv("POSTERN_SHELL", "1", 1);
    become(shell, &err);
    return command_fail(EXIT_NOT_EXECUTABLE, &err);
}
