/* SPDX-License-Identifier: GPL-2.0 */

/* A module parameter as text; *value is NULL if it was not given. */
struct shim_parameter {
	const char *name;
	char *const *value;
};

/* Ends with an entry that has no name. */
extern const struct shim_parameter shim_parameters[];
