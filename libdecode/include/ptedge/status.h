/* Results and errors. */
#ifndef PTEDGE_STATUS_H
#define PTEDGE_STATUS_H

#include <stdint.h>

#ifdef __cplusplus
#define PTEDGE_API extern "C" __attribute__((visibility("default")))
#else
#define PTEDGE_API __attribute__((visibility("default")))
#endif

enum ptedge_status {
    PTEDGE_OK,
    PTEDGE_END,                 /* the trace ends here, perhaps inside a packet */
    PTEDGE_ERROR_ARGUMENT,      /* the caller passed something invalid */
    PTEDGE_ERROR_MEMORY,        /* an allocation failed */
    PTEDGE_ERROR_FILE,          /* a file cannot be read or written; errno says why */
    PTEDGE_ERROR_FORMAT,        /* a file is not of the kind expected, or is damaged */
    PTEDGE_ERROR_LIMIT,         /* an input is past a documented limit */
    PTEDGE_ERROR_NO_SYNC,       /* no PSB where one is needed */
    PTEDGE_ERROR_OPCODE,        /* no packet starts with these bytes */
    PTEDGE_ERROR_PACKET,        /* a packet has a reserved payload */
    PTEDGE_ERROR_CONTEXT,       /* a packet cannot appear here */
    PTEDGE_ERROR_NO_IP,         /* a packet lacks the address that it must have */
    PTEDGE_ERROR_NO_CODE,       /* no code is loaded at the address */
    PTEDGE_ERROR_INSTRUCTION,   /* the code at the address is no instruction */
    PTEDGE_ERROR_MISMATCH,      /* the trace does not fit the code */
    PTEDGE_ERROR_RETURN_STACK,  /* a compressed return has no call */
    PTEDGE_ERROR_BAD_RETURN,    /* a compressed return is marked not taken */
    PTEDGE_ERROR_STATUS_UPDATE, /* a PSB+ contradicts the flow so far */
    PTEDGE_ERROR_NOT_ENABLED,   /* a branch is reported while tracing is off */
    PTEDGE_ERROR_ENDLESS_LOOP,  /* the code loops without needing any trace */
};

/* What went wrong, and where. */
struct ptedge_error {
    enum ptedge_status status;
    uint64_t offset;  /* in the trace */
    uint64_t address; /* in the code; 0 if none is known */
};

/* A short phrase for a status. Never NULL. */
PTEDGE_API const char *ptedge_status_text(enum ptedge_status status);

/* The library's version, as "MAJOR.MINOR.PATCH". */
PTEDGE_API const char *ptedge_version(void);

#endif
