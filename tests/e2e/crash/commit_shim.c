// Preloaded into rrun. Just before and just after each SQLite COMMIT, it asks the test what is to happen.
// The question is one line on the socket named by $COMMIT_SHIM_SOCKET; the answer is one byte, a SQLite result code.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int ask(const char* moment) {
  const char* path = getenv("COMMIT_SHIM_SOCKET");
  if (path == NULL) return SQLITE_OK;
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  const int test = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  unsigned char result = SQLITE_OK;
  if (TEMP_FAILURE_RETRY(connect(test, (const struct sockaddr*)&address, sizeof address)) != 0 ||
      dprintf(test, "%s\n", moment) < 0 || TEMP_FAILURE_RETRY(read(test, &result, 1)) != 1) {
    abort();  // going on would let a write pass uncounted
  }
  close(test);
  return result;
}

int sqlite3_exec(sqlite3* database, const char* sql, int (*callback)(void*, int, char**, char**), void* argument,
                 char** message) {
  __typeof__(sqlite3_exec)* real_exec = dlsym(RTLD_NEXT, "sqlite3_exec");
  if (strcmp(sql, "COMMIT") != 0) return real_exec(database, sql, callback, argument, message);
  int result = ask("before");
  if (result == SQLITE_OK) result = real_exec(database, sql, callback, argument, message);
  return result == SQLITE_OK ? ask("after") : result;
}
