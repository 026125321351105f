/*
 * Recognises a JVM, and asks a running one to load the adapter, as jcmd would.
 *
 * HotSpot listens on /tmp/.java_pidPID, once it has had a SIGQUIT while a file .attach_pidPID
 * existed. A request is a version, a command and three arguments, each ended by a NUL. The reply is
 * a status on one line, and then text.
 */
#include "runtimes/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "process/procfs.h"
#include "runtimes/java/vm/triggers.h"

#define LISTENER_TIMEOUT_MS 10000
#define LISTENER_POLL_MS    10
#define REPLY_TIMEOUT_S     300 /* the reply comes once every class is rewritten */

G_GNUC_PRINTF(3, 4)
static bool fail(GError **error, pid_t pid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "the JVM in process %d %s", pid, cause);
    return false;
}

/* A file in the JVM's /tmp, named after the pid that it has in its own namespace. */
static char *temporary_path(pid_t pid, const char *prefix)
{
    return g_strdup_printf("/proc/%d/root/tmp/%s%d", pid, prefix, procfs_own_id(pid));
}

/* Anyone can make a socket of that name, so it counts only if this process listens on it. */
static int connect_to_listener(pid_t pid)
{
    g_autofree char *path = temporary_path(pid, ".java_pid");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    struct ucred peer;
    socklen_t size = sizeof peer;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid)
        return fd;
    close(fd);
    return -1;
}

/* Looks in the command line, and in the environment, where JAVA_TOOL_OPTIONS is. */
static bool has_option(pid_t pid, const char *option)
{
    for (const char *const *file = (const char *const[]){"cmdline", "environ", NULL}; *file;
         file++) {
        size_t size;
        g_autofree char *text = procfs_read(pid, *file, &size);
        if (text && memmem(text, size, option, strlen(option)))
            return true;
    }
    return false;
}

/* SIGQUIT ends a JVM that has no handler yet, and one that refuses attaches prints its threads. */
static bool can_be_signalled(pid_t pid, GError **error)
{
    if (has_option(pid, "-XX:+DisableAttachMechanism"))
        return fail(error, pid, "refuses to be attached to: it has -XX:+DisableAttachMechanism");
    if (!(procfs_signals(pid, "SigCgt") & 1ULL << (SIGQUIT - 1)))
        return fail(error, pid, "is not ready to be attached to: try again once it has started");
    return true;
}

static int start_listener(pid_t pid, GError **error)
{
    if (!can_be_signalled(pid, error))
        return -1;
    g_autofree char *path = temporary_path(pid, ".attach_pid");
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0) {
        fail(error, pid, "cannot be asked to listen: %s: %s", path, g_strerror(errno));
        return -1;
    }
    close(fd);
    kill(pid, SIGQUIT);
    for (int waited = 0;
         (fd = connect_to_listener(pid)) < 0 && waited < LISTENER_TIMEOUT_MS && kill(pid, 0) == 0;
         waited += LISTENER_POLL_MS)
        g_usleep(LISTENER_POLL_MS * 1000);
    g_unlink(path);
    if (fd < 0)
        fail(error, pid, "did not open its attach socket; run it under calltime instead");
    return fd;
}

static char *request_load(int fd, const char *adapter_path)
{
    const char *words[] = {"1", "load", adapter_path, "true" /* the path is absolute */, ""};
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        g_string_append_len(text, words[i], strlen(words[i]) + 1);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = REPLY_TIMEOUT_S},
               sizeof(struct timeval));
    send(fd, text->str, text->len, MSG_NOSIGNAL);

    g_string_truncate(text, 0);
    char chunk[512];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) > 0;)
        g_string_append_len(text, chunk, size);
    return g_strdup(text->str);
}

static bool check_reply(pid_t pid, char *reply, GError **error)
{
    char *text = strchr(reply, '\n');
    if (!text)
        return fail(error, pid, "did not answer the request to load calltime");
    text = g_strstrip(g_strdelimit(text, "\n", ' '));
    if (!g_str_has_prefix(text, "return code: "))
        return fail(error, pid, "would not load calltime: %s", text);
    switch (g_ascii_strtoll(strchr(text, ':') + 1, NULL, 10)) {
    case ATTACH_MEASURING:
        return true;
    case ATTACH_UNSUPPORTED:
        return fail(error, pid, "cannot be measured: calltime supports HotSpot from %d on",
                    JAVA_OLDEST_VERSION);
    default:
        return fail(error, pid, "loaded the Java adapter, which could not reach calltime");
    }
}

static bool request_attach(pid_t pid, const char *adapter_path, GError **error)
{
    int fd = connect_to_listener(pid);
    if (fd < 0 && (fd = start_listener(pid, error)) < 0)
        return false;
    g_autofree char *reply = request_load(fd, adapter_path);
    close(fd);
    return check_reply(pid, reply, error);
}

const struct runtime runtime_java = {
    .name = "java",
    .adapter = "java.so",
    .compiles = true,
    .launcher_symbols = (const char *const[]){"JLI_Launch", NULL},
    .triggers = (const char *const[]){JAVA_TRIGGER, NULL},
    .attach_triggers = (const char *const[]){JAVA_ATTACH_TRIGGER, NULL},
    .extension_symbols = (const char *const[]){"Java_*", "JNI_OnLoad", NULL},
    .request_attach = request_attach,
};
