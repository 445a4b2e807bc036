#include "Quota.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static int fewer(int cpus, long limit) {
    return limit < cpus ? limit : cpus;
}

/* Reads up to two numbers from a file, and says how many there were. */
static int read_numbers(const char* directory, const char* name, long* first, long* second) {
    char path[1200];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE* file = fopen(path, "r");
    if (!file) return 0;
    const int count = fscanf(file, "%ld %ld", first, second);
    fclose(file);
    return count;
}

/* The tightest quota of a group and its ancestors, in either version of cgroups. */
static int group_cpus(const char* root, const char* controller, const char* group) {
    char directory[1100];
    int cpus = INT_MAX;
    snprintf(directory, sizeof directory, "%s%s%s/", root, controller, group);
    for (char* cut; (cut = strrchr(directory, '/')) && cut >= directory + strlen(root);) {
        long quota = 0, period = 0, unused;
        *cut = '\0';
        if (read_numbers(directory, "cpu.max", &quota, &period) < 2) {
            read_numbers(directory, "cpu.cfs_quota_us", &quota, &unused);
            read_numbers(directory, "cpu.cfs_period_us", &period, &unused);
        }
        if (quota > 0 && period > 0) cpus = fewer(cpus, quota > period ? quota / period : 1);
    }
    return cpus;
}

int quota_cpus(const char* membership, const char* root) {
    int cpus = group_cpus(root, "/cpu", "");
    FILE* file = fopen(membership, "r");
    if (!file) return cpus;
    for (char line[1024]; fgets(line, sizeof line, file);) { /* "id:controllers:group" */
        line[strcspn(line, "\n")] = '\0';
        const char* group = strstr(line, ":/");
        if (!group) continue;
        if (strstr(line, "::/"))
            cpus = fewer(cpus, group_cpus(root, "", group + 1));
        else if (strstr(line, ":cpu,") || strstr(line, "cpu:/"))
            cpus = fewer(cpus, group_cpus(root, "/cpu", group + 1));
    }
    fclose(file);
    return cpus;
}
