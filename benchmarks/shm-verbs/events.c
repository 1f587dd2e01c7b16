/* Asynchronous device events. All of them are about queue pairs. */
#include "shm_verbs.h"
#include <sched.h>

struct async_mail { struct mail mail; enum ibv_event_type type; };

static struct mailbox async_events;

__attribute__((constructor)) static void open_events(void)
{
	mailbox_open(&async_events);
	device.async_fd = async_events.fd;
}

void raise_event(struct qp *qp, enum ibv_event_type type)
{
	struct async_mail *mail = malloc(sizeof *mail);
	*mail = (struct async_mail){{.about = qp}, type};
	qp->open_events++;
	mailbox_put(&async_events, &mail->mail);
}

/* As in libibverbs, unread events are dropped, and those that were read must be acknowledged first. */
void end_events(struct qp *qp)
{
	for (struct mail *mail = mailbox_extract(&async_events, qp), *next; mail; mail = next) {
		next = mail->next;
		free(mail);
		qp->open_events--;
	}
	while (qp->open_events)
		sched_yield();
}

int ibv_get_async_event(struct ibv_context *c, struct ibv_async_event *event)
{
	struct async_mail *mail = (struct async_mail *)mailbox_take(&async_events);
	if (!mail)
		return -1;
	*event = (struct ibv_async_event){.element.qp = mail->mail.about, mail->type};
	free(mail);
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event) { ((struct qp *)event->element.qp)->open_events--; }

const char *ibv_event_type_str(enum ibv_event_type type)
{
	switch (type) {
	case IBV_EVENT_QP_LAST_WQE_REACHED: return "last receive consumed";
	case IBV_EVENT_QP_ACCESS_ERR: return "the peer used a bad key or range";
	default: return "device event";
	}
}
