/* workspace/store/folders.h: the names of what this folder's programs keep in Postern's state. */
#pragma once

/* In a workspace's folder. */
#define FILE_HOME_LOCK "home.lock"
#define FOLDER_HOME "home"
#define FOLDER_STORE "store"
#define FOLDER_STAND_INS "hidden"  /* NUMBER: one running survey's, which locks it. */
#define FILE_ROOTS "roots"         /* Every path that has been writable, one a line. */
#define LINK_WORKSPACE "workspace" /* An environment's folder has one too. */

/* In the store. */
#define FILE_SESSIONS "sessions" /* Each running session locks a byte of it. */

/* In an environment's folder. */
#define FOLDER_STAGED "staged"   /* The layer of a --staged session. */
#define FOLDER_PENDING "pending" /* GENERATION/DIGEST: a layer for each root, where there is no broker. */
