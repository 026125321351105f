#include "runtimes/java/vm/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtimes/java/vm/jvm.h"

/* A JVM that is to write a class archive exits if it is given an agent. */
static const char *find_archiving_in_text(const char *text)
{
    static const char *const options[] = {
        "Xshare:dump",    "ArchiveClassesAtExit=",  "+AutoCreateSharedArchive", "AOTMode=record",
        "AOTMode=create", "+RecordDynamicDumpInfo", "AOTCacheOutput=",          "AOTConfiguration=",
    };
    for (size_t i = 0; text && i < sizeof options / sizeof *options; i++)
        if (strstr(text, options[i]))
            return options[i];
    return NULL;
}

static const char *find_archiving_in_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *text = NULL;
    size_t size = 0;
    const char *found =
        getdelim(&text, &size, '\0', file) > 0 ? find_archiving_in_text(text) : NULL;
    free(text);
    fclose(file);
    return found;
}

static const char *find_archiving_in_option(const char *option)
{
    if (strstr(option, "-XX:VMOptionsFile=") == option || strstr(option, "-XX:Flags=") == option)
        return find_archiving_in_file(strchr(option, '=') + 1);
    return strncmp(option, "-X", 2) == 0 ? find_archiving_in_text(option) : NULL;
}

static const char *find_archiving(const JavaVMInitArgs *arguments)
{
    const char *found = find_archiving_in_text(getenv("JAVA_TOOL_OPTIONS"));
    if (!found)
        found = find_archiving_in_text(getenv("_JAVA_OPTIONS"));
    for (int i = 0; i < arguments->nOptions && !found; i++)
        found = find_archiving_in_option(arguments->options[i].optionString);
    return found;
}

JavaVMInitArgs *options_add_agent(JavaVMInitArgs *arguments, const char *path)
{
    if (strchr(path, '=')) {
        agent_note("Java methods are not measured: the JVM cannot load %s, whose path has a '='.",
                   path);
        return arguments;
    }
    const char *archiving = find_archiving(arguments);
    if (archiving) {
        agent_note("Java methods are not measured: a JVM that writes a class archive takes no "
                   "agent. Run it without the option %s",
                   archiving);
        return arguments;
    }

    JavaVMOption *options = calloc(arguments->nOptions + 1, sizeof *options);
    if (!options || asprintf(&options[0].optionString, "-agentpath:%s", path) < 0) {
        free(options);
        return arguments;
    }
    /* Ours is first, so that the start-up of other agents is measured. */
    for (int i = 0; i < arguments->nOptions; i++)
        options[i + 1] = arguments->options[i];
    static JavaVMInitArgs copy;
    copy = *arguments;
    copy.options = options;
    copy.nOptions++;
    return &copy;
}
