//! A master that is stuck in a long piece of work, in real time.

use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use railsight_model::ib::{LidBook, SmState};
use railsight_subnet::manager::{self, Brief, Mode, News, Operator, Order, Status};
use railsight_wire::mad::{Address, Arrival, AttributeId, DirectedRoute, Mad, MadPort};
use railsight_wire::mad::{Method, SmInfo};

use crate::support::{Lab, seconds, small_tree};

/// A port on which the test can ask questions past the fabric, whose clock stands still meanwhile.
struct Tapped<'a> {
    port: &'a mut dyn MadPort,
    questions: Receiver<Mad>,
    answers: Sender<Mad>,
}

impl MadPort for Tapped<'_> {
    fn now(&self) -> Instant {
        self.port.now()
    }

    fn request(&mut self, to: Address, mad: &Mad, timeout: Duration) -> io::Result<()> {
        self.port.request(to, mad, timeout)
    }

    fn respond(&mut self, _: Address, mad: &Mad, _: usize) -> io::Result<()> {
        self.answers.send(mad.clone()).map_err(io::Error::other)
    }

    fn receive(&mut self, deadline: Instant) -> io::Result<Option<Arrival>> {
        match self.questions.try_recv() {
            Ok(question) => Ok(Some(Arrival::Mad(Address::DIRECTED, question))),
            Err(_) => self.port.receive(deadline),
        }
    }

    fn claim_for_manager(&mut self) -> io::Result<()> {
        self.port.claim_for_manager()
    }
}

/// Its disk does not finish writing until the manager has answered for SMInfo twice.
struct SlowDisk {
    questions: Sender<Mad>,
    answers: Receiver<Mad>,
    heard: Vec<SmInfo>,
}

impl Operator for SlowDisk {
    fn keep_lids(&mut self, _: &LidBook) {
        for _ in 0..2 {
            let question = Mad::directed(&DirectedRoute::LOCAL, Method::GET, AttributeId::SM_INFO);
            self.questions.send(question).unwrap();
            self.heard.push(SmInfo(self.answers.recv_timeout(seconds(60)).unwrap().attribute()));
        }
    }

    fn next_order(&mut self) -> Option<Order> {
        None
    }

    fn tell(&mut self, _: News) {}

    fn publish(&mut self, _: &Status) {}
}

#[test]
fn a_busy_master_still_answers_and_shows_activity() {
    let lab = Lab::new(small_tree());
    let master = lab.spawn(lab.host(0), |port| {
        let ((ask, questions), (answers, hear)) = (channel(), channel());
        let mut disk = SlowDisk { questions: ask, answers: hear, heard: Vec::new() };
        let brief = Brief { mode: Mode::Once, ..Brief::default() };
        manager::run(&mut Tapped { port, questions, answers }, brief, &mut disk).unwrap();
        disk.heard
    });
    let heard = master.join();
    assert_eq!([heard[0].state(), heard[1].state()], [SmState::Master; 2]);
    assert!(heard[1].activity() > heard[0].activity());
}
