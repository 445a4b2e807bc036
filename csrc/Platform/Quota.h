/* A container's share of the CPUs, from Linux's control groups. */
#pragma once

/* Whole CPUs allowed by the cgroups that the file `membership` lists under the directory `root`:
 * at least 1, and INT_MAX where there is no quota. */
int quota_cpus(const char* membership, const char* root);
