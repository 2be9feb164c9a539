/* identity/stub/stub.h: the programs that postern-git stands in for. Each returns that program's status. */
#pragma once

#include "common/error.h"

int stub_ssh(int argc, char **argv, struct error *err);
int stub_ssh_keygen(int argc, char **argv, struct error *err);
int stub_gpg(int argc, char **argv, struct error *err);
