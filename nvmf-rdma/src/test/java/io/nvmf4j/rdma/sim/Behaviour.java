package io.nvmf4j.rdma.sim;

/** A way in which some RDMA devices differ from others. A {@link DeviceProfile} has a set of them. */
public enum Behaviour {
    /** Creating a queue pair grants the sizes of its rings, which are rounded up. */
    GRANTS_MORE,

    /** Creating a queue pair lowers its inline size to the limit without failing, as hns does. */
    LOWERS_INLINE,

    /** Creating a queue pair grants only half of the sends that were asked for. qedr caps them silently. */
    LOWERS_SENDS,

    /** A freed queue-pair number is the next to be handed out. */
    REUSES_NUMBERS,

    /** Control calls wait for the kernel or the firmware, so one that a reactor makes fails the test. */
    CONTROL_CALLS_BLOCK,

    /** In the error state, posts fail with EINVAL. */
    REFUSES_LATE_POSTS_AS_INVALID,

    /** After it was moved to the error state, a queue pair's posts fail with EIO. */
    REFUSES_LATE_POSTS_WITH_EIO,

    /** A send that is posted in the error state never completes. */
    LOSES_LATE_SENDS,

    /** A receive that is posted in the error state never completes. */
    LOSES_LATE_RECEIVES,

    /** An error that the peer causes is reported as an asynchronous event. */
    REPORTS_RESPONDER_ERRORS,

    /** A device that is removed reports DEVICE_FATAL. Its descriptor then stays readable, and reads fail with EIO. */
    REPORTS_REMOVAL,

    /** After an asynchronous error, nothing is flushed until the event is fetched or the queue pair is moved to error. */
    FLUSH_WAITS_FOR_EVENT,

    /** One queue pair in four never flushes. */
    MAY_NEVER_FLUSH,

    /** The flush of an empty work queue leaves an entry that ends a poll early, even before its first completion. */
    SHORT_POLLS,

    /** An error completion has rubbish in all but its id, status, queue-pair number and vendor code. */
    RUBBISH_IN_ERRORS,

    /** Destroying a queue pair drops its unpolled completions. The shared receives among them are never returned. */
    DROPS_COMPLETIONS_ON_DESTROY,

    /** A shared receive whose completion was dropped keeps its place in the shared receive queue. */
    LEAKS_SHARED_ENTRIES,

    /** Destroying a queue pair with completions still to poll fails the test if a reactor can poll meanwhile. */
    DESTROY_RACES_WITH_POLL,

    /** A queue pair on a shared receive queue reports LAST_WQE_REACHED once it has flushed. */
    REPORTS_LAST_WQE,

    /** A shared receive that an unfinished message had taken is not flushed, but lost. */
    LOSES_CUT_RECEIVES,

    /** Later requests can complete while a READ's data is still to come. */
    SENDS_PASS_READS,

    /** The buffer of an unsignalled WRITE may be read after later completions, so posting one fails the test. */
    READS_UNSIGNALLED_WRITES_LATE,

    /** A Send with Invalidate takes its key from the field for a READ's or WRITE's key, and cannot be inline. */
    MISHANDLES_INVALIDATE,

    /** WRITEs to memory with relaxed ordering land out of order, just before the next receive completes. */
    RELAXES_ORDER,

    /** A request's event carries 1 or this device's own READ depth, and accepting ignores the depth that it is given. */
    IGNORES_READ_DEPTH
}
