// Keyword arguments, and dicts, read into the fields of the library's descriptors.
//
// A function lists its keywords in one table, each with the place that gets its value:
//
//     static PyObject *matmul(PyObject *module, KEYWORD_ARGUMENTS) {
//         weft_matmul_desc desc = {0};
//         const keyword table[] = {KEYWORD("a", desc.a), KEYWORD("alpha", desc.alpha), {0}};
//         if (!PARSE_KEYWORDS(table)) return NULL;
//
// A keyword that is missing or unknown is a TypeError, and so is an argument by position. Pointers that are
// read are borrowed from the arguments. `_core.pyi` gives the same keywords their Python types.
#ifndef WEFT_PYTHON_KEYWORDS_H
#define WEFT_PYTHON_KEYWORDS_H

#include "ext.h"

typedef struct keyword {
    const char *name;                            // NULL ends the table, which has at most 64 keywords
    int (*convert)(PyObject *object, void *out); // as for "O&"
    void *place;
    bool is_optional; // if it is left out, its place keeps what it had
} keyword;

// The type of the place picks the converter. None gives NULL, but for a device (the current one) and a
// PyObject (None itself). The library's enums count as unsigned.
#define CONVERTER_FOR(place)                                                                                 \
    _Generic(&(place),                                                                                       \
        bool *: parse_bool,                                                                                  \
        int *: parse_int32,                                                                                  \
        unsigned *: parse_unsigned,                                                                          \
        int64_t *: parse_int64,                                                                              \
        float *: parse_float,                                                                                \
        double *: parse_double,                                                                              \
        const char **: parse_optional_text,                                                                  \
        void **: parse_address,                                                                              \
        weft_array **: parse_optional_array,                                                                 \
        weft_device **: parse_device,                                                                        \
        weft_stream **: parse_stream,                                                                        \
        const weft_type **: parse_optional_type,                                                             \
        PyObject **: parse_object)

#define KEYWORD(name, place) {name, CONVERTER_FOR(place), &(place), false}
#define OPTIONAL_KEYWORD(name, place) {name, CONVERTER_FOR(place), &(place), true}
#define KEYWORD_AS(name, place, convert) {name, convert, &(place), false}
#define OPTIONAL_KEYWORD_AS(name, place, convert) {name, convert, &(place), true}

// The parameters of a FAST_METHOD after its first, and the call that reads them.
#define KEYWORD_ARGUMENTS PyObject *const *call_values, Py_ssize_t call_positional_count, PyObject *call_names
#define PARSE_KEYWORDS(table) parse_keywords(__func__, table, call_values, call_positional_count, call_names)

bool parse_keywords(const char *function, const keyword *table, KEYWORD_ARGUMENTS);
// The same for the items of a dict, which may be NULL. `what` names it in messages.
bool parse_dict(const char *what, const keyword *table, PyObject *dict);

int parse_bool(PyObject *object, void *out);
int parse_int32(PyObject *object, void *out);
int parse_unsigned(PyObject *object, void *out);
int parse_int64(PyObject *object, void *out);
int parse_float(PyObject *object, void *out);
int parse_double(PyObject *object, void *out);
int parse_text(PyObject *object, void *out);
int parse_optional_text(PyObject *object, void *out);
int parse_object(PyObject *object, void *out);
// Into a PyObject *, which is known to be a tuple.
int parse_tuple(PyObject *object, void *out);
// Sequences of three numbers, into arrays.
int parse_int32_triple(PyObject *object, void *out);
int parse_int64_triple(PyObject *object, void *out);
int parse_double_triple(PyObject *object, void *out);

#endif
